#pragma once

#include "ptx/convert.cuh"
#include "tile/window.cuh"

// Rounds an f32 register tile and stores it straight to a row-major window.
template <class Fragment, class T>
TJ_DEVICE void store_registers(const Window<T>& window, const f32 (&values)[Fragment::slots]) {
  // Offsets add: each thread finds its first element once, and the rest lie at constant distances.
  const int first_row = Fragment::row(threadIdx.x, 0);
  const int first_column = Fragment::column(threadIdx.x, 0);
  const Window<T> mine = {window.first + first_row * window.pitch + first_column, window.pitch,
                          window.rows - first_row, window.columns - first_column};

  if constexpr (Fragment::run == 2) {
    if (window.is_aligned(2 * sizeof(T)) && window.columns % 2 == 0) {
#pragma unroll
      for (int slot = 0; slot < Fragment::slots; slot += 2) {
        const int row = Fragment::row(0, slot);
        const int column = Fragment::column(0, slot);
        if (!mine.holds(row, column)) continue;
        T* to = mine.first + row * mine.pitch + column;
        if constexpr (is_same<T, f32>) {
          *reinterpret_cast<float2*>(to) = {values[slot], values[slot + 1]};
        } else {
          *reinterpret_cast<u32*>(to) = pack<T>(values[slot], values[slot + 1]);
        }
      }
      return;
    }
  }
#pragma unroll
  for (int slot = 0; slot < Fragment::slots; ++slot) {
    const int row = Fragment::row(0, slot);
    const int column = Fragment::column(0, slot);
    if (mine.holds(row, column)) mine.first[row * mine.pitch + column] = from_f32<T>(values[slot]);
  }
}
