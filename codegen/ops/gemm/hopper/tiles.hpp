#pragma once

// The tiles of the Hopper pipeline, and how wgmma sees them.

#include <algorithm>
#include <string_view>
#include <vector>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/gemm/pipeline/work.hpp"
#include "codegen/ops/gemm/problem/variant.hpp"

namespace tilejit::gemm::hopper {

/// A wgmma multiplies 64 rows of its first operand by 8 to 256 rows of its second. The families
/// differ in which matrix is which.
inline constexpr std::string_view kSmallM = "small_m";  ///< b is first, and M is at most 32.
inline constexpr std::string_view kMidM = "mid_m";  ///< b is first, so the height can fit any M.
inline constexpr std::string_view kLargeM = "large_m";  ///< a is first.

inline constexpr int kSlabRows = 64;

/// The most registers that a thread's sums may take if it holds nothing else, and the most that
/// leave room for FP8's partial sums, a formula's inputs or held chunks.
inline constexpr int kMostSlotsInAll = 192;
inline constexpr int kMostSumSlots = 128;

/// Whether b is wgmma's first operand.
inline bool is_swapped(const Tile& tile) { return tile.family != kLargeM; }

/// The tile's rows of wgmma's first operand, and of its second.
inline int tall_of(const Tile& tile) { return is_swapped(tile) ? tile.n : tile.m; }
inline int wide_of(const Tile& tile) { return is_swapped(tile) ? tile.m : tile.n; }

inline int slabs_of(const Tile& tile) { return ceil_div(tall_of(tile), kSlabRows); }
inline int warpgroups_of(const Tile& tile) { return std::min(slabs_of(tile), 2); }

/// The tensor cores keep too few bits of a long sum of 8-bit products. They sum this much of K at a
/// time, and those partial sums are added in f32.
inline constexpr int kPartialSumDepth = 128;
inline bool sums_in_parts(const Variant& variant) { return variant.a.element.bits == 8; }

/// Whether the tile can be laid out for the variant's operands, and its sums fit in registers.
bool suits(const Tile& tile, const Variant& variant);

/// Those that suit the variant.
std::vector<Tile> tiles_for(const Variant& variant);

/// See `Kernel::is_in_core`.
bool is_core_tile(const Tile& tile);

}  // namespace tilejit::gemm::hopper
