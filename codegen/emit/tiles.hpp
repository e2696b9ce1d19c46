#pragma once

#include <string>
#include <string_view>

#include "codegen/emit/source_writer.hpp"
#include "codegen/layout/shared_tile.hpp"
#include "tilejit/distribution.hpp"
#include "tilejit/layout.hpp"

namespace tilejit {

/// A C++ expression for `layout(variable)`, such as "lane % 4 * 2 + lane / 4 * 64".
std::string index_expression(const Layout& layout, std::string_view variable);

/// Emits a struct with the tile's extents, `bytes` and `offset(row, column)`, and for a swizzled
/// tile its TMA box and wgmma descriptor.
void emit_shared_tile(SourceWriter& out, std::string_view name, const SharedTile& tile);

/// Emits a struct with `threads`, `slots`, `row(thread, slot)`, `column(thread, slot)` and `run`,
/// the number of consecutive slots that lie side by side in a row.
void emit_index_map(SourceWriter& out, std::string_view name, const IndexMap& map);

/// Emits `name(accumulator, a, b, accumulate)`: one wgmma of 64 rows of `a` with all rows of `b`,
/// over 16 columns. It takes the two tiles' descriptors.
void emit_wgmma(SourceWriter& out, std::string_view name, const SharedTile& a, const SharedTile& b);

}  // namespace tilejit
