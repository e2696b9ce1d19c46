#pragma once

#include "gemm/output_tile.cuh"

// The output tiles of one persistent block, through a batch of whole matrices.
class TileWalk {
 public:
  TJ_DEVICE explicit TileWalk(const Params& p) : p_(p), unit_(first_unit(p.grid)) {}

  TJ_DEVICE bool done() const { return unit_ >= p_.grid.count; }
  TJ_DEVICE void next() { unit_ += unit_step(p_.grid); }
  TJ_DEVICE OutputTile tile() const { return tile_of_batch(p_, unit_); }

 private:
  const Params& p_;
  u32 unit_;
};
