#pragma once

#include <optional>

#include "codegen/gemm/config.hpp"
#include "codegen/layout/access.hpp"
#include "codegen/layout/tile_engines.hpp"
#include "tilejit/distribution.hpp"

namespace tilejit::gemm {

/// The most shared memory that a block may have: on Hopper, and on every GPU since sm_80.
inline constexpr int kHopperSharedBytes = 227 * 1024;
inline constexpr int kPortableSharedBytes = 99 * 1024;

/// Hopper kernels start shared memory with this much room for their barriers.
inline constexpr int kBarrierBytes = 512;
inline constexpr int kGeneralStages = 4;

/// One warp's share of the output on its way to TMA.
struct OutputChunk {
  SharedTile tile;
  Distribution registers;  ///< A slice of the warp's accumulator.
  Major fragments;         ///< Column if `stmatrix` must transpose them.

  IndexMap addresses() const { return matrix_addresses(registers, fragments); }
};

/// A kernel's tiles. Its source, launch shape and tensor maps are all derived from these.
struct Specs {
  SharedTile a;
  SharedTile b;
  Distribution accumulator;  ///< Over (m, n), whichever way round the operands go into the MMA.
  std::optional<OutputChunk> chunk;
  MmaGrid mma;    ///< For the general family.
  int slabs = 1;  ///< For Hopper: the 64-row wgmmas that each warpgroup stacks.

  /// For FP8, whose pieces need registers beside the total: into how many strips of columns the
  /// tile is cut, and how many pieces a warpgroup has the tensor cores work on at once.
  int strips = 1;
  int pieces_in_flight = 1;
};

/// Whether the tile can be laid out for the variant's operands, and its sums fit in registers.
bool suits(const Tile& tile, const Variant& variant);

Specs make_specs(const Tile& tile, const Variant& variant);

/// What the selector and a launch need of the specs, as plain numbers.
struct Footprint {
  Tile tile;
  int threads = 0;
  TmaBox a_box;
  TmaBox b_box;
  std::optional<TmaBox> out_box;
  int stages_offset = 0;  ///< Barriers, block scales and output buffers come first.
  int out_offset = 0;
  int stage_bytes = 0;
  int tail_bytes = 0;  ///< What wgmma may read past the last stage.
  int max_stages = 0;

  int column_run = 8;   ///< Tiles start at multiples of this many columns.
  int chunks = 0;       ///< Of each warp's output.
  int out_buffers = 0;  ///< For each warp.
  int element_bytes = 2;
  int out_bytes = 2;  ///< Of one element.
  int matrices = 1;
  int strips = 1;
  int pieces_in_flight = 1;
  bool has_block_scales = false;
  bool is_grouped = false;
  bool lends_registers = false;
  bool holds_chunks = false;  ///< See templates/gemm/held_epilogue.cuh.

  int shared_bytes(int stages) const { return stages_offset + stages * stage_bytes + tail_bytes; }

  /// The most stages that fit in this much shared memory.
  int stages_within(int bytes) const;

  bool allows(Cluster cluster) const;
};

Footprint footprint_of(const Tile& tile, const Variant& variant);

/// The columns of a tile that are sure to have one block scale.
int scale_run(const Tile& tile);

}  // namespace tilejit::gemm
