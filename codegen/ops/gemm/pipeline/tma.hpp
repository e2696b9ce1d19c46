#pragma once

// What the pipelines that use TMA share: their tensor maps, and the way that outputs are stored.

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "codegen/emit/source_writer.hpp"
#include "codegen/layout/access.hpp"
#include "codegen/layout/tile_engines.hpp"
#include "codegen/ops/gemm/problem/arguments.hpp"
#include "tilejit/distribution.hpp"

namespace tilejit::gemm {

struct MapArgument {
  Side side;
  std::string_view name;
};

/// A kernel's tensor maps, in the order of its arguments. Its `Params` follow them.
inline std::span<const MapArgument> map_arguments(const Variant& variant) {
  static constexpr std::array<MapArgument, kSides> kAll = {
      {{Side::a, "a_map"}, {Side::b, "b_map"}, {Side::out, "out_map"}, {Side::b_up, "b_up_map"}}};
  return std::span(kAll).first(variant.matrices > 1 ? kSides : kSides - 1);
}

/// One warp's share of the output on its way to TMA.
struct OutputChunk {
  SharedTile tile;
  Distribution registers;  ///< A slice of the warp's accumulator.
  Major fragments;         ///< Column if `stmatrix` must transpose them.

  IndexMap addresses() const { return matrix_addresses(registers, fragments); }
};

/// For a warp that has 16 rows of the output, in chunks of at most this many bytes across.
OutputChunk upright_chunk(int columns, DType dtype, int bytes);

/// For a warp that has 16 columns of the output, because the weights are wgmma's first operand.
OutputChunk transposed_chunk(int rows, DType dtype, int most_rows = 64);

/// Emits `Epilogue`. With no chunk, each thread stores its own registers.
void emit_stores(SourceWriter& out, const Variant& variant, const std::optional<OutputChunk>& chunk,
                 int buffers, bool holds_chunks);

/// A placeholder if the matrices are empty.
TensorMapSpec map_of(const Matrices& matrices, const TmaBox& box);

}  // namespace tilejit::gemm
