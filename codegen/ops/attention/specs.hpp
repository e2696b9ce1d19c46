#pragma once

// The tiles of the attention kernels, and their source.

#include "codegen/base/op.hpp"
#include "tilejit/attention.hpp"
#include "tilejit/shared_tile.hpp"

namespace tilejit::attention {

inline constexpr int kMergeThreads = 128;

/// The keys whose softmax is computed by itself. It is part of the numerical contract.
int span_of(const Attention& problem, bool is_hopper);

/// Shared memory holds the copies of `queries`, and then those that `keys` and `values` share.
struct Specs {
  Specs(const Attention& problem, const Target& target);

  int shared_bytes() const;

  /// A warp for every 16 rows, and a warpgroup of producers.
  int threads() const { return 2 * tile_rows + 128; }

  int span;
  int tile_rows;
  SharedTile queries;
  SharedTile keys;
  SharedTile values;  ///< The same bytes as `keys`, seen as [head_size, span].
  int query_copies;
  int span_copies;
};

KernelSource attend_source(const Attention& problem, const Target& target);
KernelSource merge_source(const Attention& problem, const Target& target);

}  // namespace tilejit::attention
