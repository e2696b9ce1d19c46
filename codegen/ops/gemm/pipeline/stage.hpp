#pragma once

// What one stage of a pipeline holds. The host sizes shared memory by this layout, and the kernel
// gets the same numbers as generated source.

#include <optional>

#include "codegen/emit/source_writer.hpp"
#include "codegen/ops/gemm/pipeline/work.hpp"
#include "codegen/ops/gemm/problem/variant.hpp"
#include "tilejit/shared_tile.hpp"

namespace tilejit::gemm {

/// The scales that go with a stage's tile, as an array [blocks][matrices][runs].
struct StagedScales {
  NumberType type;
  int blocks = 0;  ///< The blocks of K that the stage spans.
  int matrices = 1;
  int run = 0;  ///< This many rows of the tile are sure to share a scale.
  int runs = 0;

  int bytes() const { return static_cast<int>(type.bytes_of(int64_t{blocks} * matrices * runs)); }
};

struct StageLayout {
  /// A tile of packed weights is laid out as bytes, with a row for each panel.
  StageLayout(const Tile& tile, const Variant& variant);

  /// The tile of `a` comes first, and then that of each matrix of weights.
  int b_offset() const { return a.bytes(); }
  int b_pitch() const;
  int loaded_bytes() const { return a.bytes() + matrices * b.bytes(); }

  /// With room for the next stage's tiles to start where their swizzle's pattern does.
  int tile_bytes() const;

  /// Scales lie apart from the tiles, which they would otherwise push off their alignment.
  int scale_bytes() const;

  SharedTile a;
  SharedTile b;
  int matrices;
  bool is_packed;

  /// Only those that change along K travel with the stages. Packed weights contain their own.
  std::optional<StagedScales> a_scales;
  std::optional<StagedScales> b_scales;
};

/// Emits the structs `TileA` and `Stage`, `TileB` unless the weights are packed, and `StagedScales`
/// if the stage has any.
void emit_stage(SourceWriter& out, const StageLayout& stage);

}  // namespace tilejit::gemm
