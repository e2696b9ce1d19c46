#pragma once

#include "gemm/params.cuh"
#include "tile/window.cuh"

// Generated above: Out, kTileM, kTileN.

struct OutputTile {
  int batch;
  int m;
  int n;
};

// The output tiles of one persistent block. Units are numbered down the columns of a band of rows,
// band after band, so the tiles in flight at one time share few rows of a and b and find them in
// L2.
//
// TMA takes several times longer over a row that is out of bounds than over a real one, so a tile
// that would hang over the edge is moved back inside. Where tiles then overlap, or a pair has one
// tile between them, two blocks store the same bits.
class TileWalk {
 public:
  TJ_DEVICE explicit TileWalk(const UnitGrid& grid)
      : grid_(grid), unit_(blockIdx.x >> int{is_paired()}) {}

  TJ_DEVICE bool is_paired() const { return grid_.share_a || grid_.share_b; }
  TJ_DEVICE u32 rank_in_pair() const { return is_paired() ? blockIdx.x % 2 : 0; }

  TJ_DEVICE bool done() const { return unit_ >= grid_.count; }
  TJ_DEVICE bool is_last() const { return unit_ + step() >= grid_.count; }
  TJ_DEVICE void next() { unit_ += step(); }

  TJ_DEVICE OutputTile tile() const {
    const u32 per_matrix = grid_.rows * grid_.columns;
    const u32 in_matrix = unit_ % per_matrix;
    const u32 band_top = in_matrix / (grid_.band * grid_.columns) * grid_.band;
    const u32 band_rows = min(grid_.band, grid_.rows - band_top);
    const u32 in_band = in_matrix - band_top * grid_.columns;
    u32 row = band_top + in_band % band_rows;
    u32 column = in_band / band_rows;
    if (grid_.share_a) column = 2 * column + rank_in_pair();
    if (grid_.share_b) row = 2 * row + rank_in_pair();
    return {int(unit_ / per_matrix), int(min(row * kTileM, grid_.last_m)),
            int(min(column * kTileN, grid_.last_n))};
  }

 private:
  TJ_DEVICE u32 step() const { return gridDim.x >> int{is_paired()}; }

  const UnitGrid& grid_;
  u32 unit_;
};

// The part of the output that a tile covers.
TJ_DEVICE Window<Out> output_window(const GemmParams& p, OutputTile tile) {
  Out* matrix = static_cast<Out*>(p.out.data) + tile.batch * p.out.batch_stride;
  return {matrix + tile.m * p.out.pitch + tile.n, p.out.pitch, min(p.m - tile.m, kTileM),
          min(p.n - tile.n, kTileN)};
}
