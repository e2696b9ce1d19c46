#pragma once

// Generated above: kIsSorted, which is true if `routing` holds offsets and false if it holds
// counts.

#include "gemm/routing.cuh"
#include "ptx/warp.cuh"

// Iterates over the output tiles of one persistent block in a grouped GEMM, where only the device
// knows the groups' sizes. A whole warp iterates together, and examines 32 groups at a time.
class TileWalk {
 public:
  TJ_DEVICE explicit TileWalk(const Params& p) : p_(p), unit_(first_unit(p.grid)) {
    wait_for_routing(p);
    find_tile<true>();
  }

  TJ_DEVICE bool done() const { return first_group_ >= p_.groups; }

  TJ_DEVICE void next() {
    unit_ += unit_step(p_.grid);
    find_tile<false>();
  }

  TJ_DEVICE OutputTile tile() const { return tile_; }

 private:
  struct Rows {
    int first;
    int end;
  };

  // The result is clamped to the matrix, so that bad offsets or counts cannot reach outside it.
  template <bool MayBeEarly>
  TJ_DEVICE Rows rows_of(int group) const {
    if (group >= p_.groups) return {};
    const int* entry = p_.routing + group;
    const int first = kIsSorted ? min(max(read_routing<MayBeEarly>(entry), 0), p_.m) : 0;
    return {first, min(max(read_routing<MayBeEarly>(entry + int{kIsSorted}), first), p_.m)};
  }

  TJ_DEVICE u32 unit_rows_in(Rows rows) const {
    const u32 log_rows = p_.grid.cluster.log_rows;
    return u32(rows.end - rows.first + (kTileM << log_rows) - 1) / kTileM >> log_rows;
  }

  template <bool MayBeEarly>
  TJ_DEVICE void find_tile() {
    for (; !done(); first_group_ += 32) {
      const Rows mine = rows_of<MayBeEarly>(first_group_ + lane_index());
      const u32 units = unit_rows_in(mine) * p_.grid.columns;
      const u32 units_end = sum_up_to_lane(units);
      const int owner = __popc(__ballot_sync(~0U, units_end <= unit_));
      if (owner == 32) {
        unit_ -= __shfl_sync(~0U, units_end, 31);
        continue;
      }
      const Rows rows = {__shfl_sync(~0U, mine.first, owner), __shfl_sync(~0U, mine.end, owner)};
      tile_ =
          tile_of_unit(p_, unit_ - __shfl_sync(~0U, units_end - units, owner), unit_rows_in(rows));
      tile_.group = first_group_ + owner;
      tile_.batch = kIsSorted ? 0 : tile_.group;
      tile_.m += rows.first;
      tile_.m_end = min(tile_.m_end, rows.end);
      return;
    }
  }

  const Params& p_;
  int first_group_ = 0;
  u32 unit_;  // Counted from the first unit of the group `first_group_`.
  OutputTile tile_ = {};
};
