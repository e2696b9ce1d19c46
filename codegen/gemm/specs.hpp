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
inline constexpr int kBarrierBytes = 1024;
inline constexpr int kOutBuffers = 2;
inline constexpr int kGeneralStages = 4;

/// One warp's share of the output on its way to TMA.
struct OutputChunk {
  SharedTile tile;
  Distribution registers;  ///< A column slice of the warp's accumulator.
};

/// A kernel's tiles. Its source, launch shape and tensor maps are all derived from these.
struct Specs {
  SharedTile a;
  SharedTile b;
  Distribution accumulator;  ///< Over (m, n), whichever way round the operands go into the MMA.
  std::optional<OutputChunk> chunk;
  MmaGrid mma;    ///< For the general family.
  int slabs = 1;  ///< For Hopper: the 64-row wgmmas that each warpgroup stacks.
};

/// Whether the tile can be laid out for the variant's operands.
bool suits(const Tile& tile, const Variant& variant);

Specs make_specs(const Tile& tile, const Variant& variant);

/// What the selector and a launch need of the specs, as plain numbers.
struct Footprint {
  Tile tile;
  int threads = 0;
  TmaBox a_box;
  TmaBox b_box;
  std::optional<TmaBox> out_box;
  int stages_offset = 0;  ///< Barriers and output buffers come first.
  int stage_bytes = 0;
  int tail_bytes = 0;  ///< What wgmma may read past the last stage.
  int max_stages = 0;

  int shared_bytes(int stages) const { return stages_offset + stages * stage_bytes + tail_bytes; }

  /// The most stages that fit in this much shared memory.
  int stages_within(int bytes) const;

  /// Whether the shared operand's boxes can be cut in half.
  bool allows(Pairing pairing) const;
};

Footprint footprint_of(const Tile& tile, const Specs& specs);

}  // namespace tilejit::gemm
