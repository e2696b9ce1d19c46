#pragma once

// Where a Hopper kernel keeps everything: in registers, in shared memory and among its warps.

#include <optional>

#include "codegen/layout/tile_engines.hpp"
#include "codegen/ops/gemm/hopper/tiles.hpp"
#include "codegen/ops/gemm/pipeline/pipeline.hpp"
#include "codegen/ops/gemm/pipeline/tma.hpp"
#include "codegen/ops/gemm/pipeline/walk.hpp"

namespace tilejit::gemm::hopper {

/// The tiles that a kernel's source, launch shape and tensor maps are derived from.
struct TileSpecs {
  TileSpecs(const Tile& tile, const Variant& variant);

  StageLayout stage;
  int slabs;  ///< Of each warpgroup.
  Distribution accumulator;
  std::optional<OutputChunk> chunk;  ///< Unless each thread stores its own registers.

  /// Partial sums need registers beside the totals. A tile that is too wide for that takes two
  /// wgmmas side by side. A warpgroup has the tensor cores work on this many partial sums at once.
  int wgmmas_across = 1;
  int partials_in_flight = 1;
};

/// Byte offsets in dynamic shared memory, in the order that the regions lie.
struct SharedLayout {
  static constexpr int kScales = kMostStages * kBarrierPitch;

  int out_buffers = 0;
  int stages = 0;
  int stage_bytes = 0;
  int tail_bytes = 0;  ///< What wgmma may read past the last stage.

  int bytes_with(int stage_count) const { return stages + stage_count * stage_bytes + tail_bytes; }
};

/// The consumers come first, and then the producers.
struct Warps {
  int consumers = 0;
  int producers = 1;

  /// The producers are a whole warpgroup, which hands most of its registers to the consumers.
  bool lends_registers = false;

  int tile_loader() const { return consumers; }
  int scale_copier() const { return consumers + 1; }
  int threads() const { return 32 * (consumers + producers); }
};

/// What the selector and a launch need of the specs, as plain numbers.
struct Footprint {
  Footprint(const Tile& of, const Variant& kind, const Target& target);

  /// The bytes in one row of a, or of b, over this much of K.
  int64_t a_bytes(int64_t k) const { return variant.a.element.bytes_of(k); }
  int64_t b_bytes(int64_t k) const { return variant.b.element.bytes_of(k); }

  Tile tile;
  Variant variant;
  bool is_small_m = tile.family == kSmallM;
  bool is_swapped = hopper::is_swapped(tile);
  int wide = wide_of(tile);
  int slabs = slabs_of(tile);  ///< Of all the warpgroups.
  int wgmmas_across = 1;
  int partials_in_flight = 1;
  int scale_run = 0;  ///< The columns that are sure to share a block scale, if there are any.

  TmaBox a_box;
  TmaBox b_box;
  std::optional<TmaBox> out_box;
  TileStarts starts;

  SharedLayout shared;
  int most_stages = 0;
  int chunks = 0;             ///< Of each warp's output.
  int out_buffers = 0;        ///< For each warp.
  bool holds_chunks = false;  ///< See templates/gemm/hopper/held_epilogue.cuh.
  Warps warps;
};

Specs specs_of(const Footprint& kernel);

}  // namespace tilejit::gemm::hopper
