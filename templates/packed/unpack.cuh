#pragma once

// Writes out the 16-bit matrix that packed weights stand for, using the GEMM's own decoder. The
// host includes this file too.

#include "packed/decode.cuh"

struct UnpackParams {
  Packing packing;
  PackedShape shape;
  int n;
  int k;
  long long matrices;
  const char* in;
  long long in_stride;
  unsigned short* out;
  long long out_strides[3];
};

// Item `item` of a call is one lane's share of one block.
TJ_BOTH long long items_of(const UnpackParams& p) {
  return p.matrices * p.shape.panels * p.shape.blocks * 32;
}

TJ_BOTH void do_item(const UnpackParams& p, long long item) {
  const Packing packing = p.packing;
  const Pairs pairs{packing.is_f16};
  const long long blocks = 1LL * p.shape.panels * p.shape.blocks;
  const long long matrix = item / 32 / blocks;
  const long long block = item / 32 % blocks;
  const auto lane = static_cast<int>(item % 32);
  const char* in = p.in + matrix * p.in_stride;
  LaneBlock mine;
  mine.load(packing, in + block * packing.block_bytes(), lane);
  for (int index = 0; index < 4 * kBlockSteps; ++index) {
    const long long row = block / p.shape.blocks * kPanelRows + fragment_row(lane, index);
    const long long column = block % p.shape.blocks * kBlockColumns + fragment_column(lane, index);
    unsigned pair = mine.weights(packing, index);
    if (packing.has_global_scales) {
      const GlobalScale global =
          reinterpret_cast<const GlobalScale*>(in + p.shape.global_scales)[row];
      const float scale =
          pairs.value_of(mine.scales(packing, index), 0) * global.multiplier / global.divisor;
      const unsigned values = mine.values(packing, index);
      pair = pairs.rounded(pairs.value_of(values, 0) * scale, pairs.value_of(values, 1) * scale);
    }
    for (int half = 0; half < 2 && row < p.n && column + half < p.k; ++half) {
      p.out[matrix * p.out_strides[0] + row * p.out_strides[1] +
            (column + half) * p.out_strides[2]] = static_cast<unsigned short>(pair >> 16 * half);
    }
  }
}
