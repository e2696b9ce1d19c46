#pragma once

// Transposes element by element, for lines that may start anywhere. The grid of units is that of
// transpose.cuh.
//
// L2 takes several times as long over a part of a 32-byte sector as over a whole one. So a tile
// shares its last kOverlap rows with the next, and each line of `to` passes from one tile to the
// next at a boundary between sectors.
//
// Generated above: kThreads; the tile's kRows and kColumns; kOverlap; and kPitch, from one of its
// columns to the next in shared memory.

#include "copy/unit.cuh"
#include "number/convert.cuh"
#include "ptx/overlap.cuh"

constexpr int kWarps = kThreads / 32;
constexpr int kOwnRows = kRows - kOverlap;

TJ_DEVICE To* staged_column(int column) { return shared_pointer<To>(0) + column * kPitch; }

TJ_DEVICE void stage_tile(const From* tile, i64 pitch, int rows, int columns) {
  constexpr int kDown = kRows / kWarps;
  constexpr int kAcross = kColumns / 32;
  const int first_row = threadIdx.x / 32 * kDown;
  const int rows_left = rows - first_row;
  const int columns_left = columns - int(lane_index());
  const From* from = tile + first_row * pitch + lane_index();
  From held[kAcross][kDown] = {};
#pragma unroll
  for (int i = 0; i < kDown; ++i, from += pitch) {
    // Or the compiler would multiply for each row. The kernel is bound by its instructions.
    asm("" : "+l"(from));
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      if (i < rows_left && 32 * j < columns_left) held[j][i] = from[32 * j];
    }
  }
#pragma unroll
  for (int j = 0; j < kAcross; ++j) {
    To* to = staged_column(32 * j + lane_index()) + first_row;
#pragma unroll
    for (int i = 0; i < kDown; ++i) to[i] = convert<To>(held[j][i]);
  }
}

TJ_DEVICE void store_line(To* to, const To* staged, int length, bool is_first_tile) {
  const int skipped = -u32(reinterpret_cast<u64>(to) / sizeof(To)) % kOverlap;
  if (is_first_tile && lane_index() < min(skipped, length)) to[lane_index()] = staged[lane_index()];
  const u32 first = skipped + lane_index();
  const int left = min(skipped + kOwnRows, length) - int(first);
  to += first;
  staged += first;
#pragma unroll
  for (int i = 0; i < kOwnRows; i += 32) {
    const To value = i + 32 <= kOwnRows || i < left ? staged[i] : To{};
    if (i < left) to[i] = value;
  }
}

TJ_DEVICE void run_copy(const CopyParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  for (i64 number = blockIdx.x; number < p.units; number += gridDim.x) {
    const Unit unit = find_unit(p, number);
    const int columns = min(p.lengths[0] - unit.index[0] * kColumns, i64{kColumns});
    const int rows = min(p.lengths[1] - unit.index[1] * kOwnRows, i64{kRows});
    stage_tile(static_cast<const From*>(p.from) + unit.from, p.from_pitch, rows, columns);
    __syncthreads();
    To* line = static_cast<To*>(p.to) + unit.to + threadIdx.x / 32 * p.to_pitch;
#pragma unroll 1
    for (int column = threadIdx.x / 32; column < columns; column += kWarps) {
      store_line(line, staged_column(column), rows, unit.index[1] == 0);
      line += kWarps * p.to_pitch;
    }
    __syncthreads();
  }
}
