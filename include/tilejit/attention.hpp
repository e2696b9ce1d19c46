#pragma once

#include <cstdint>
#include <optional>

#include "tilejit/export.h"
#include "tilejit/operand.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// The operands of one call, for T queries of S sequences. A sequence's queries are its last
/// tokens, and their keys and values are in the cache already. docs/attention.md has the rules.
struct TILEJIT_API AttentionArgs {
  Tensor q;        ///< [T, heads, head_size]
  Tensor k_cache;  ///< [pages, page_size, kv_heads, head_size]
  Tensor v_cache;
  Tensor out;      ///< Like `q`.
  Tensor lengths;  ///< [S] of i32: how many keys each sequence has.

  /// [S + 1] of i32: where each sequence's queries start. Default: each has T / S of them.
  Tensor starts{};

  /// [S, any] of i32: each sequence's pages, in order. Default: sequence s has only page s.
  Tensor page_table{};

  /// [S] of i32: how many slots of padding come before each sequence's first key. Default: 0.
  Tensor padding{};

  Tensor sinks{};  ///< [heads] of f32 or the problem's dtype: a logit that has no value.

  /// Of an e4m3 cache: f32, one in all or one for each of the kv_heads. Default: 1.
  Tensor k_scale{};
  Tensor v_scale{};

  std::optional<Scalar> scale = std::nullopt;  ///< Of the logits. Default: 1 / sqrt(head_size).
  bool causal = true;
  int64_t window = 0;   ///< Unless it is 0, a query sees only keys less than this far from it.
  double soft_cap = 0;  ///< Unless it is 0, a logit x becomes `soft_cap * tanh(x / soft_cap)`.

  /// At least `Plan::workspace_bytes`. Without it, what is needed comes from the stream's pool.
  Tensor workspace{};
};

/// Attention over a paged cache. A query's output has the same bits in any batch, and whether it is
/// decoded or comes in a prompt.
struct TILEJIT_API Attention {
  using Args = AttentionArgs;

  DType dtype = DType::bf16;                        ///< bf16 or f16.
  int head_size = 128;                              ///< 64, 128 or 256.
  std::optional<DType> cache_dtype = std::nullopt;  ///< `dtype`, which is the default, or e4m3.
};

}  // namespace tilejit
