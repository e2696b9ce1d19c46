#pragma once

// The parts of a kernel's source that every pipeline shares.

#include <string>
#include <string_view>

#include "codegen/emit/source_writer.hpp"
#include "codegen/ops/gemm/pipeline/work.hpp"
#include "codegen/ops/gemm/problem/variant.hpp"
#include "tilejit/distribution.hpp"

namespace tilejit::gemm {

std::string kernel_name(const Tile& tile, const Variant& variant);

/// Emits `Params`, `Out`, `kMatrices` and the tile's extents.
void emit_heading(SourceWriter& out, std::string_view name, const Tile& tile,
                  const Variant& variant);

/// Emits `Accumulator`, `TileWalk` and `TileFormula`.
void emit_output(SourceWriter& out, const Distribution& accumulator, const Variant& variant,
                 std::string_view formula);

}  // namespace tilejit::gemm
