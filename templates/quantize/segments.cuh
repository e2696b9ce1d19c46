#pragma once

// The steps of quantising, applied to the segment of a row that each thread holds.

#include "quantize/params.cuh"
#include "quantize/scale.cuh"
#include "tile/segment.cuh"

template <class T, int Length, bool IsAligned>
TJ_DEVICE f32 largest_in(const Segment<T, Length, IsAligned>& segment) {
  f32 largest = 0;
#pragma unroll
  for (int i = 0; i < Length; ++i) largest = fmaxf(largest, fabsf(segment[i]));
  return largest;
}

template <class T, int Length, bool IsAligned>
TJ_DEVICE Segment<e4m3, Length, IsAligned> quantized(const Segment<T, Length, IsAligned>& segment,
                                                     const GroupScale& scale) {
  f32 values[Length];
#pragma unroll
  for (int i = 0; i < Length; ++i) values[i] = scale.applied_to(segment[i]);
  return Segment<e4m3, Length, IsAligned>::rounded(values);
}

// The position of a thread's segment. Each row is treated as padded to a whole number of scale
// blocks.
struct SegmentPlace {
  i64 row;
  i64 column;
  i64 left;  // Columns left in the row. Zero or less in the padding, and past the last row.

  TJ_DEVICE bool starts_block() const { return left > 0 && column % kScaledColumns == 0; }
};

// Gives each thread segments of `Width` columns. Whole warps call `visit`, so it may use shuffles.
template <int Width, class Visit>
TJ_DEVICE void for_each_segment(i64 rows, i64 columns, Visit visit) {
  const u64 segments_in_row =
      (columns + kScaledColumns - 1) / kScaledColumns * (kScaledColumns / Width);
  for (u64 first = u64{blockIdx.x} * blockDim.x; first < rows * segments_in_row;
       first += u64{gridDim.x} * blockDim.x) {
    const i64 row = (first + threadIdx.x) / segments_in_row;
    const i64 column = (first + threadIdx.x - row * segments_in_row) * Width;
    visit(SegmentPlace{row, column, row < rows ? columns - column : 0});
  }
}

// Quantises a segment with the scale of its 1×128 block. The pointers are to the start of the input
// row, of the output row and of the row's scales.
template <class T>
TJ_DEVICE void quantize_in_block(const SegmentPlace& at, const T* from, e4m3* to, f32* scales,
                                 i64 scale_stride, bool scale_is_power_of_two) {
  Segment<T, kSegmentColumns> segment;
  segment.load(from + at.column, at.left);
  const GroupScale scale(largest_among<kScaledColumns / kSegmentColumns>(largest_in(segment)),
                         scale_is_power_of_two);
  quantized(segment, scale).store(to + at.column, at.left);
  if (at.starts_block()) scales[at.column / kScaledColumns * scale_stride] = scale.value();
}
