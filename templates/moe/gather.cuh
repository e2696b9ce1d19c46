#pragma once

// Copies each slot's token to its place, as it is or with block scales, and notes the places.

#include "moe/order.cuh"
#include "ptx/overlap.cuh"
#include "quantize/segments.cuh"

template <class From, class To>
TJ_DEVICE void gather(const GatherParams& p) {
  constexpr int kWidth = is_fp8<To> ? kSegmentColumns : kRunColumns;
  wait_for_previous_kernel();
  let_next_kernel_start();
  const SlotOrder order(p);
  for_each_segment<kWidth>(p.slots, p.hidden, [&](SegmentPlace at) {
    if (at.left > 0 && at.column == 0) order.note(at.row);
    const From* from = order.token_at<From>(at.left > 0 ? at.row : 0);
    if (!order.has_expert(at.row)) at.left = 0;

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
