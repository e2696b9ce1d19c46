#pragma once

// Copies each slot's token to its place, as it is or quantised, and notes the places.

#include "moe/params.cuh"
#include "ptx/overlap.cuh"
#include "quantize/segments.cuh"

template <class From, class To>
TJ_DEVICE void gather(const GatherParams& p) {
  constexpr int kWidth = is_fp8<To> ? kSegmentColumns : kRunColumns;
  wait_for_previous_kernel();
  let_next_kernel_start();
  const int routed = *p.routed;
  for_each_segment<kWidth>(p.slots, p.hidden, [&](SegmentPlace at) {
    const int slot = at.left > 0 ? p.order[at.row] : 0;
    if (at.left > 0 && at.column == 0) p.places[slot] = at.row < routed ? at.row : kNoPlace;
    if (at.row >= routed) at.left = 0;

    const From* from = static_cast<const From*>(p.tokens) + slot / p.top_k * p.token_pitch;
    To* to = static_cast<To*>(p.rows) + at.row * p.row_pitch;
    if constexpr (is_fp8<To>) {
      quantize_in_block(at, from, to, p.scales + at.row, p.scale_pitch, p.scales_are_powers_of_two);
    } else if (at.left > 0) {
      Segment<From, kWidth> segment;
      segment.load(from + at.column, at.left);
      segment.store(to + at.column, at.left);
    }
  });
}
