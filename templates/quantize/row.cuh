#pragma once

// Quantises a row with one scale.

#include "quantize/segments.cuh"
#include "tile/over_block.cuh"

// The whole block calls it. Only the columns that do not fit in its registers are read twice.
template <class From>
TJ_DEVICE void quantize_row(const From* from, e4m3* to, f32* row_scale, i64 columns,
                            bool scale_is_power_of_two) {
  const int first = threadIdx.x * kSegmentColumns;
  const int step = blockDim.x * kSegmentColumns;
  const auto segment_at = [&](i64 column) {
    Segment<From, kSegmentColumns> segment;
    segment.load(from + column, columns - column);
    return segment;
  };

  f32 largest = 0;
#pragma unroll 1
  for (i64 column = first + kHeldSegments * step; column < columns; column += step)
    largest = fmaxf(largest, largest_in(segment_at(column)));
  Segment<From, kSegmentColumns> held[kHeldSegments];
#pragma unroll
  for (int i = 0; i < kHeldSegments; ++i) held[i] = segment_at(first + i * step);
#pragma unroll
  for (const auto& segment : held) largest = fmaxf(largest, largest_in(segment));

  const GroupScale scale(over_block(largest, largest_among<32>), scale_is_power_of_two);
  const auto store_at = [&](i64 column, const Segment<From, kSegmentColumns>& segment) {
    quantized(segment, scale).store(to + column, columns - column);
  };
  if (threadIdx.x == 0) *row_scale = scale.value();
#pragma unroll
  for (int i = 0; i < kHeldSegments; ++i) store_at(first + i * step, held[i]);
#pragma unroll 1
  for (i64 column = first + kHeldSegments * step; column < columns; column += step)
    store_at(column, segment_at(column));
}
