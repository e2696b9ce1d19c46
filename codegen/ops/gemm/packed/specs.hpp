#pragma once

// Where a kernel for packed weights keeps everything.

#include <optional>

#include "codegen/ops/gemm/packed/tiles.hpp"
#include "codegen/ops/gemm/pipeline/pipeline.hpp"
#include "codegen/ops/gemm/pipeline/tma.hpp"

namespace tilejit::gemm::packed {

/// The tiles that a kernel's source and tensor maps are derived from.
struct TileSpecs {
  TileSpecs(const Tile& tile, const Shape& shape, const Variant& variant);

  StageLayout stage;
  Distribution accumulator;          ///< Of the first way's warps.
  std::optional<OutputChunk> chunk;  ///< Unless each thread stores its own registers.
};

/// What the selector and a launch need of the specs, as plain numbers.
struct Footprint {
  static constexpr int kOutBuffers = 2;

  Footprint(const Tile& of, Variant kind, const Target& target);

  int shared_bytes(int stage_count) const { return stages + stage_count * stage_bytes; }

  Tile tile;
  Variant variant;
  Shape shape;
  Packing packing = variant.packing();
  std::optional<TmaBox> out_box;

  /// Byte offsets in dynamic shared memory, after the barriers.
  int handed = kBarrierPitch * kMostStages;  ///< The sums that other ways hand to the first.
  int out_buffers = 0;
  int stages = 0;

  int stage_bytes = 0;
  int loaded_bytes = 0;  ///< Of each stage.
  int most_stages = 0;

  /// How many stages fit in half an SM, which leaves room for the next kernel's block to start
  /// loading beside this one. Zero if the registers do not allow that.
  int stages_in_half = 0;
};

Specs specs_of(const Footprint& kernel);

}  // namespace tilejit::gemm::packed
