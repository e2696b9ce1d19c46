#pragma once

#include "ptx/base.cuh"

// A matrix in global memory, seen from a tile's first element. `rows` and `columns` count what is
// left of it from there, so they mask the tile at the matrix's edges.
template <class T>
struct Window {
  T* first;
  i64 pitch;
  int rows;
  int columns;

  TJ_DEVICE bool holds(int row, int column) const { return row < rows && column < columns; }

  // The same matrix, seen from this many rows and columns further on.
  TJ_DEVICE Window at(int row, int column) const {
    return {first + row * pitch + column, pitch, rows - row, columns - column};
  }

  // Whether every line starts on a multiple of this many bytes.
  TJ_DEVICE bool is_aligned(u64 bytes) const {
    return (reinterpret_cast<u64>(first) | pitch * sizeof(T)) % bytes == 0;
  }
};
