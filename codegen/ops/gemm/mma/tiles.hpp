#pragma once

// The tiles of the mma.sync pipeline, and how each is shared among warps and laid out in memory.

#include <vector>

#include "codegen/ops/gemm/pipeline/pipeline.hpp"
#include "codegen/ops/gemm/pipeline/walk.hpp"

namespace tilejit::gemm::mma {

inline constexpr std::string_view kGeneral = "general";

/// A tile, laid out for a variant and a target.
struct Footprint {
  Footprint(const Tile& of, Variant kind, const Target& target);

  int warps() const { return static_cast<int>(grid.warps.product()); }

  /// Of one warp, for each slice of K.
  int products() const { return static_cast<int>(variant.matrices * grid.repeats.product()); }
  int matrix_loads() const;

  Tile tile;
  Variant variant;
  bool is_swapped;
  MmaGrid grid;  ///< Over (n, m) if it is swapped.
  TileStarts starts;
  bool can_overlap;

  /// The elements from one row of results to the next in shared memory, or 0 if they go around it.
  int staged_pitch = 0;

  int stage_bytes;
  int stages = 0;
  int shared_bytes = 0;
  int blocks_on_sm = 1;
};

std::vector<Tile> tiles_for(const Variant& variant, const Target& target);
bool is_core_tile(const Tile& tile, const Variant& variant);

}  // namespace tilejit::gemm::mma
