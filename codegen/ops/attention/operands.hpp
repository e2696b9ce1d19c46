#pragma once

#include "codegen/base/call.hpp"
#include "templates/attention/params.cuh"
#include "tilejit/attention.hpp"

namespace tilejit::attention {

/// The sizes of a call, as its operands' shapes give them.
struct Sizes {
  /// Refuses shapes that disagree or are too large. It needs only `q`, `k_cache`, `lengths` and any
  /// `page_table`, and they may be null.
  Sizes(const Attention& problem, const Call& call);

  /// The most partials that the workspace has room for, and its size.
  int64_t partials() const;
  int64_t workspace_bytes() const;

  int64_t head_size;
  int64_t tokens;
  int64_t heads;
  int64_t kv_heads;
  int64_t sequences;
  int64_t capacity;  ///< The slots of one sequence.
  int64_t spans;     ///< In that many slots, on the GPUs whose spans are the shortest.
};

void check_operands(const Attention& problem, const Call& call);

/// The kernels' argument, but for the grid and the workspace.
AttentionParams params_of(const Call& call, const Sizes& sizes);

}  // namespace tilejit::attention
