#pragma once

// Generated above: Params, Out, kTileM, kTileN, kTileK, kMatrices and the distribution Accumulator.

#include "gemm/params.cuh"
#include "tile/window.cuh"

// A thread's share of a tile's products with b, and with b_up if the epilogue is gated.
using Sums = f32[kMatrices][Accumulator::slots];

TJ_DEVICE void clear(Sums& sums) {
#pragma unroll
  for (int i = 0; i < kMatrices * Accumulator::slots; ++i) {
    sums[i / Accumulator::slots][i % Accumulator::slots] = 0;
  }
}

// The number of steps of K in a tile. Each step uses one stage.
TJ_DEVICE int step_count(const Params& p) { return (p.k + kTileK - 1) / kTileK; }

struct OutputTile {
  int batch;  // Which matrix of a and of out.
  int group;  // Which matrix of b.
  int m;
  int n;
  int m_end;  // Rows from here on are not this tile's to store.

  TJ_DEVICE bool is_empty() const { return m_end <= m; }
};

TJ_DEVICE u32 size_of(ClusterShape cluster) { return 1 << cluster.log_size; }
TJ_DEVICE u32 row_in(ClusterShape cluster) { return blockIdx.x & ((1 << cluster.log_rows) - 1); }
TJ_DEVICE u32 column_in(ClusterShape cluster) {
  return (blockIdx.x & (size_of(cluster) - 1)) >> cluster.log_rows;
}
TJ_DEVICE u32 log_columns(ClusterShape cluster) { return cluster.log_size - cluster.log_rows; }

// Clusters take units in turn.
TJ_DEVICE u32 first_unit(const UnitGrid& grid) { return blockIdx.x >> grid.cluster.log_size; }
TJ_DEVICE u32 unit_step(const UnitGrid& grid) { return gridDim.x >> grid.cluster.log_size; }

// Returns this block's tile within a unit, in a matrix that has `rows` rows of units. Units are
// numbered down each column of a band, and then band after band. The tiles in flight at one time
// therefore read only a few distinct rows of a and b, and find them in L2.
//
// TMA takes several times longer to load a row that is out of bounds than a real one, so a tile
// that would extend past the edge may be moved back inside the matrix. Where two tiles then cover
// the same elements, both blocks store the same bits. A block whose position in its cluster is
// wholly beyond the edge gets an empty tile.
TJ_DEVICE OutputTile tile_of_unit(const Params& p, u32 unit, u32 rows) {
  const UnitGrid& grid = p.grid;
  const u32 band_top = unit / (grid.band * grid.columns) * grid.band;
  const u32 band_rows = min(grid.band, rows - band_top);
  const u32 in_band = unit - band_top * grid.columns;
  const u32 row =
      ((band_top + in_band % band_rows) << grid.cluster.log_rows) + row_in(grid.cluster);
  const u32 column = (in_band / band_rows << log_columns(grid.cluster)) + column_in(grid.cluster);
  const bool is_spare = row * kTileM >= u32(p.m) || column * kTileN >= u32(p.n);
  return {0, 0, int(min(row * kTileM, grid.last_m)), int(min(column * kTileN, grid.last_n)),
          is_spare ? 0 : p.m};
}

// The same for a unit that is counted through a whole batch.
TJ_DEVICE OutputTile tile_of_batch(const Params& p, u32 unit) {
  const u32 per_matrix = p.grid.rows * p.grid.columns;
  OutputTile tile = tile_of_unit(p, unit % per_matrix, p.grid.rows);
  tile.batch = tile.group = int(unit / per_matrix);
  return tile;
}

// The part of the output that a tile covers.
TJ_DEVICE Window<Out> output_window(const Params& p, OutputTile tile) {
  Out* matrix = static_cast<Out*>(p.out.data) + tile.batch * p.out.batch_stride;
  return {matrix + tile.m * p.out.pitch + tile.n, p.out.pitch, min(tile.m_end - tile.m, kTileM),
          min(p.n - tile.n, kTileN)};
}

template <class T>
TJ_DEVICE T* entry_of(const GemmTable& table, int matrix, int first = 0, int second = 0) {
  return static_cast<T*>(table.data) + matrix * table.strides[0] + first * table.strides[1] +
         second * table.strides[2];
}
