#pragma once

// The steps of quantising, applied to the chunk of a row that each thread holds.

#include "quantize/params.cuh"
#include "quantize/scale.cuh"
#include "tile/chunk.cuh"

template <class T>
TJ_DEVICE f32 largest_in(const Chunk<T, kChunkColumns>& chunk) {
  f32 largest = 0;
#pragma unroll
  for (int i = 0; i < kChunkColumns; ++i) largest = fmaxf(largest, fabsf(chunk[i]));
  return largest;
}

template <class T>
TJ_DEVICE Chunk<e4m3, kChunkColumns> quantized(const Chunk<T, kChunkColumns>& chunk,
                                               const GroupScale& scale) {
  f32 values[kChunkColumns];
#pragma unroll
  for (int i = 0; i < kChunkColumns; ++i) values[i] = scale.applied_to(chunk[i]);
  return Chunk<e4m3, kChunkColumns>::rounded(values);
}

// The position of a thread's chunk. Each row is treated as padded to a whole number of scale
// blocks.
struct ChunkPlace {
  i64 row;
  i64 column;
  i64 left;  // Columns left in the row. Zero or less in the padding, and past the last row.

  TJ_DEVICE bool starts_block() const { return left > 0 && column % kScaledColumns == 0; }
};

// Gives each thread chunks of `Width` columns. Whole warps call `visit`, so it may use shuffles.
template <int Width, class Visit>
TJ_DEVICE void for_each_chunk(i64 rows, i64 columns, Visit visit) {
  const u64 chunks_in_row =
      (columns + kScaledColumns - 1) / kScaledColumns * (kScaledColumns / Width);
  for (u64 first = u64{blockIdx.x} * blockDim.x; first < rows * chunks_in_row;
       first += u64{gridDim.x} * blockDim.x) {
    const i64 row = (first + threadIdx.x) / chunks_in_row;
    const i64 column = (first + threadIdx.x - row * chunks_in_row) * Width;
    visit(ChunkPlace{row, column, row < rows ? columns - column : 0});
  }
}

// Quantises a chunk with the scale of its 1×128 block. The pointers are to the start of the input
// row, of the output row and of the row's scales.
template <class T>
TJ_DEVICE void quantize_in_block(const ChunkPlace& at, const T* from, e4m3* to, f32* scales,
                                 i64 scale_stride) {
  Chunk<T, kChunkColumns> chunk;
  chunk.load(from + at.column, at.left);
  const GroupScale scale(largest_among<kScaledColumns / kChunkColumns>(largest_in(chunk)));
  quantized(chunk, scale).store(to + at.column, at.left);
  if (at.starts_block()) scales[at.column / kScaledColumns * scale_stride] = scale.value();
}
