#pragma once

// Sums each token's weighted products, in the order of its slots.

#include "moe/ids.cuh"
#include "ptx/overlap.cuh"
#include "quantize/segments.cuh"

// Slots are loaded this many at a time, so that their latencies overlap.
constexpr int kSlotsAtOnce = 8;

TJ_DEVICE int place_of(const CombineParams& p, i64 slot) {
  if (p.places != nullptr) return __ldcg(p.places + slot);
  return expert_of(p.ids, slot) < p.ids.experts ? int(slot) : kNoPlace;
}

// The previous kernel writes only the products, so the rest is read before the wait.
template <class T>
TJ_DEVICE void add_slots(const CombineParams& p, const SegmentPlace& at, int first,
                         f32 (&sums)[kRunColumns]) {
  using Product = Run<T, kRunColumns>;
  int places[kSlotsAtOnce];
  f32 weights[kSlotsAtOnce];
  Product products[kSlotsAtOnce];
#pragma unroll
  for (int i = 0; i < kSlotsAtOnce; ++i) {
    const int choice = min(first + i, p.top_k - 1);
    places[i] = place_of(p, at.row * p.top_k + choice);
    weights[i] = __ldcg(p.weights + at.row * p.weight_pitch + choice * p.weight_stride);
    if (first + i >= p.top_k) places[i] = kNoPlace;
  }
  wait_for_previous_kernel();
  let_next_kernel_start();
#pragma unroll
  for (int i = 0; i < kSlotsAtOnce; ++i) {
    const T* from = static_cast<const T*>(p.products) + places[i] * p.product_pitch + at.column;
    products[i] = {};
    if (places[i] != kNoPlace) products[i] = *reinterpret_cast<const Product*>(from);
  }
#pragma unroll
  for (int i = 0; i < kSlotsAtOnce; ++i) {
    const f32 weight = places[i] == kNoPlace ? 0 : weights[i];
    f32 values[kRunColumns];
    unpack_run<T, kRunColumns>(values, products[i]);
#pragma unroll
    for (int j = 0; j < kRunColumns; ++j) sums[j] = __fmaf_rn(weight, values[j], sums[j]);
  }
}

template <class T>
TJ_DEVICE void combine(const CombineParams& p) {
  for_each_segment<kRunColumns>(p.tokens, p.hidden, [&](const SegmentPlace& at) {
    if (at.left <= 0) return;
    f32 sums[kRunColumns] = {};
#pragma unroll 1
    for (int first = 0; first < p.top_k; first += kSlotsAtOnce) add_slots<T>(p, at, first, sums);
    T* to = static_cast<T*>(p.out) + at.row * p.out_pitch + at.column;
    Segment<T, kRunColumns>::rounded(sums).store(to, at.left);
  });
}
