#pragma once

// Quantises with a scale for each 1×128, or for each row.

#include "ptx/overlap.cuh"
#include "quantize/segments.cuh"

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

TJ_DEVICE f32 largest_of_all_threads(f32 value) {
  __shared__ f32 of_warp[32];
  value = largest_among<32>(value);
  if (lane_index() == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = lane_index() < blockDim.x / 32 ? of_warp[lane_index()] : 0;
  __syncthreads();
  return largest_among<32>(value);
}

// Each thread block takes a row. Only the columns that do not fit in its registers are read twice.
template <class From>
TJ_DEVICE void quantize_by_row(const QuantizeParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const int first = threadIdx.x * kSegmentColumns;
  const int step = blockDim.x * kSegmentColumns;
  for (i64 number = blockIdx.x; number < p.batch * p.rows; number += gridDim.x) {
    const RowStarts<From> row(p, number);
    const auto segment_at = [&](i64 column) {
      Segment<From, kSegmentColumns> segment;
      segment.load(row.in + column, p.columns - column);
      return segment;
    };

    f32 largest = 0;
#pragma unroll 1
    for (i64 column = first + kHeldSegments * step; column < p.columns; column += step)
      largest = fmaxf(largest, largest_in(segment_at(column)));
    Segment<From, kSegmentColumns> held[kHeldSegments];
#pragma unroll
    for (int i = 0; i < kHeldSegments; ++i) held[i] = segment_at(first + i * step);
#pragma unroll
    for (const auto& segment : held) largest = fmaxf(largest, largest_in(segment));

    const GroupScale scale(largest_of_all_threads(largest), p.scales_are_powers_of_two);
    const auto store_at = [&](i64 column, const Segment<From, kSegmentColumns>& segment) {
      quantized(segment, scale).store(row.out + column, p.columns - column);
    };
    if (threadIdx.x == 0) *row.scales = scale.value();
#pragma unroll
    for (int i = 0; i < kHeldSegments; ++i) store_at(first + i * step, held[i]);
#pragma unroll 1
    for (i64 column = first + kHeldSegments * step; column < p.columns; column += step)
      store_at(column, segment_at(column));
  }
}
