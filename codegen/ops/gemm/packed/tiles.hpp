#pragma once

// The tiles of the pipeline for packed weights.

#include <string_view>
#include <vector>

#include "codegen/ops/gemm/pipeline/work.hpp"
#include "codegen/ops/gemm/problem/variant.hpp"

namespace tilejit::gemm::packed {

struct Family {
  std::string_view name;
  bool uses_wgmma = false;
  int ways = 1;  ///< How many parts of K are summed at once, each by warps of its own.
  int least_slabs = 1;
};

/// What a tile's name implies for a variant.
struct Shape {
  Shape(const Tile& tile, const Variant& variant, const Target& target);

  Family family;
  bool uses_tma;  ///< Or else cp.async.
  int depth;      ///< The blocks of K that a stage holds for each way.
  int panels;     ///< Of each matrix.
  int slabs;      ///< The panels of each matrix that one warp takes.
  int rounds;     ///< The parts of K that each way sums, one after another.
  int consumers;  ///< Warps.
  int sums;       ///< The registers that a thread's sums take.
  int producers;  ///< Warps. One can keep TMA busy, but not cp.async.

  /// Whether the producers are a whole warpgroup, which hands most of its registers to the
  /// consumers.
  bool lends_registers = false;
  int producer_registers = 0;
  int consumer_registers = 0;  ///< The most that each consumer can have.

  int threads() const { return 32 * (consumers + (lends_registers ? 4 : producers)); }
};

/// Those whose sums fit in registers. They may still be too large for shared memory.
std::vector<Tile> tiles_for(const Variant& variant, const Target& target);

/// See `Kernel::is_in_core`.
bool is_core_tile(const Tile& tile, const Variant& variant);

}  // namespace tilejit::gemm::packed
