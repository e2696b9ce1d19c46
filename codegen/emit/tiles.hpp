#pragma once

#include <string>
#include <string_view>

#include <llvm/ADT/ArrayRef.h>

#include "codegen/emit/source_writer.hpp"
#include "codegen/layout/access.hpp"
#include "tilejit/distribution.hpp"
#include "tilejit/layout.hpp"

namespace tilejit {

/// A C++ expression for `layout(variable)`, such as "lane % 4 * 2 + lane / 4 * 64".
std::string index_expression(const Layout& layout, std::string_view variable);

/// Emits a struct with the tile's extents, `bytes` and `offset(row, column)`, its runs, and
/// any further members.
void emit_shared_tile(SourceWriter& out, std::string_view name, const SharedTile& tile,
                      llvm::ArrayRef<std::string> members = {});

/// The members that TMA needs of a shared tile, and those that wgmma does.
std::string tma_members(const SharedTile& tile);
std::string wgmma_members(const SharedTile& tile);

/// The members that `Shared` needs: where the copies of the tile lie in dynamic shared memory.
std::string placement_members(const SharedTile& tile, int start, int copies);

/// The alignment that each copy of the tile needs, since TMA and wgmma swizzle absolute addresses
/// rather than offsets.
int alignment_of(const SharedTile& tile);

/// Emits a struct with `threads`, `slots`, `row(thread, slot)`, `column(thread, slot)`, its
/// runs, and any further members. `rows` and `columns` bound those coordinates. It derives from
/// `base`, if that is given.
void emit_index_map(SourceWriter& out, std::string_view name, const IndexMap& map,
                    llvm::ArrayRef<std::string> members = {}, std::string_view base = "");

/// Emits a struct with `issue(accumulator, a, b, accumulate)`: one wgmma of 64 rows of `a` with all
/// rows of `b`, or one of `shares` equal shares of them, over 32 bytes of columns. It takes the two
/// tiles' descriptors.
void emit_wgmma(SourceWriter& out, std::string_view name, const SharedTile& a, const SharedTile& b,
                int shares = 1);

/// The same for a 16-bit `a` that is in four registers.
void emit_register_wgmma(SourceWriter& out, std::string_view name, const SharedTile& b,
                         int shares = 1);

}  // namespace tilejit
