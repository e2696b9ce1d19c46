#pragma once

// Quantises each slot's token into its place with one scale, and notes the places. A block takes a
// whole row at a time.

#include "moe/order.cuh"
#include "ptx/overlap.cuh"
#include "quantize/row.cuh"

template <class From>
TJ_DEVICE void gather_by_row(const GatherParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const SlotOrder order(p);
  for (i64 place = blockIdx.x; place < p.slots; place += gridDim.x) {
    if (threadIdx.x == 0) order.note(place);
    if (!order.has_expert(place)) continue;
    quantize_row(order.token_at<From>(place), static_cast<e4m3*>(p.rows) + place * p.row_pitch,
                 p.scales + place, p.hidden, p.scales_are_powers_of_two);
  }
}
