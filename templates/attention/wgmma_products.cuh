#pragma once

// Attention's two products on Hopper. A warpgroup starts one, and may do other work until it has
// finished it.
//
// Generated above: Cached, TileQ, TileK, TileV, KeyWgmma and ValueWgmma.

#include "attention/softmax.cuh"
#include "ptx/tma.cuh"
#include "ptx/wgmma.cuh"

// The rows of a tile that are multiplied together, or else not at all.
constexpr int kTeamRows = 64;

using Chunk = f32[ValueWgmma::slots];

TJ_DEVICE u32 team_index() { return warp_index() / (kTeamRows / 16); }

TJ_DEVICE void start_scores(Scores& scores, u32 queries, u32 keys, u32 team) {
  start_product<KeyWgmma, TileQ, TileK>(scores, queries, keys, kTeamRows * team, false);
}

TJ_DEVICE void start_chunk(Chunk& sums, const Weights& weights, u32 values, int first_column) {
  const u64 descriptor = describe<TileV>(values, 0);
  wgmma_begin();
#pragma unroll
  for (int key = 0; key < kSpan; key += 16)
    ValueWgmma::issue(sums, weights + key / 4, advance<TileV>(descriptor, first_column, key),
                      key > 0);
  wgmma_commit();
}

// `Later` products have been started since this one.
template <int Later, int Slots>
TJ_DEVICE void finish_product(f32 (&accumulator)[Slots]) {
  wgmma_wait<Later>();
  pin(accumulator);
}

TJ_DEVICE void publish_stores() { publish_shared_writes(); }

// The three warpgroups share 504 registers a thread. The producer needs more to widen e4m3.
constexpr int kConsumerRegisters = is_fp8<Cached> ? 216 : 224;

TJ_DEVICE void take_consumers_registers() { raise_registers_to<kConsumerRegisters>(); }
TJ_DEVICE void keep_producers_registers() { lower_registers_to<504 - 2 * kConsumerRegisters>(); }
