#pragma once

#include "gemm/routing.cuh"

// The output tiles of one persistent block, through a batch in which `routing` gives each matrix
// its weights. It passes over a matrix whose weights are out of range.
class TileWalk {
 public:
  TJ_DEVICE explicit TileWalk(const Params& p) : p_(p), unit_(first_unit(p.grid)) {
    wait_for_routing(p);
    find_weights();
  }

  TJ_DEVICE bool done() const { return unit_ >= p_.grid.count; }

  TJ_DEVICE void next() {
    unit_ += unit_step(p_.grid);
    find_weights();
  }

  TJ_DEVICE OutputTile tile() const {
    OutputTile tile = tile_of_batch(p_, unit_);
    tile.group = group_;
    return tile;
  }

 private:
  TJ_DEVICE void find_weights() {
    for (; !done(); unit_ += unit_step(p_.grid)) {
      const u32 matrix = unit_ / (p_.grid.rows * p_.grid.columns);
      const i64 group = p_.routing_is_wide
                            ? read_routing<true>(reinterpret_cast<const i64*>(p_.routing) + matrix)
                            : read_routing<true>(p_.routing + matrix);
      group_ = int(group);
      if (group >= 0 && group < p_.groups) return;
    }
  }

  const Params& p_;
  u32 unit_;
  int group_ = 0;
};
