#pragma once

// Quantises with a scale for each 1×128, or for each row.

#include "ptx/overlap.cuh"
#include "quantize/row.cuh"

// Where a row starts in each operand. Rows are counted through the whole batch.
template <class From>
struct RowStarts {
  TJ_DEVICE RowStarts(const QuantizeParams& p, i64 number) {
    const i64 batch = p.batch == 1 ? 0 : number / p.rows;
    const i64 row = number - batch * p.rows;
    const auto offset = [&](const BatchedRows& x) {
      return batch * x.batch_stride + row * x.pitch;
    };
    in = static_cast<const From*>(p.in.data) + offset(p.in);
    out = static_cast<e4m3*>(p.out.data) + offset(p.out);
    scales = static_cast<f32*>(p.scales.data) + offset(p.scales);
  }

  const From* in;
  e4m3* out;
  f32* scales;
};

template <class From>
TJ_DEVICE void quantize_by_block(const QuantizeParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  for_each_segment<kSegmentColumns>(p.batch * p.rows, p.columns, [&](const SegmentPlace& at) {
    const RowStarts<From> row(p, at.row);
    quantize_in_block(at, row.in, row.out, row.scales, p.scale_stride, p.scales_are_powers_of_two);
  });
}

// Each thread block takes a row.
template <class From>
TJ_DEVICE void quantize_by_row(const QuantizeParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  for (i64 number = blockIdx.x; number < p.batch * p.rows; number += gridDim.x) {
    const RowStarts<From> row(p, number);
    quantize_row(row.in, row.out, row.scales, p.columns, p.scales_are_powers_of_two);
  }
}
