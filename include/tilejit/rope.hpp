#pragma once

#include <optional>

#include "tilejit/export.h"
#include "tilejit/norm.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// The operands of one call, for T tokens. Only `k` is always needed. docs/layer.md has the rules.
struct TILEJIT_API RopeArgs {
  Tensor q{};  ///< [T, heads, head_size]. It is changed in place.
  Tensor k;    ///< [T, kv_heads, head_size]. So is this.
  Tensor v{};  ///< Like `k`. It is only copied to the cache.

  /// [P, R / 2], of f32 or the problem's dtype. The first R columns of each head are rotated.
  Tensor cos{};
  Tensor sin{};

  Tensor positions{};  ///< [T] of i32 or i64: each token's row of those. Default: its own index.

  Tensor k_cache{};  ///< [pages, page_size, kv_heads, head_size]
  Tensor v_cache{};
  Tensor slots{};  ///< [T] of i32 or i64, counted through the pages. A slot of −1 is skipped.

  /// Of an e4m3 cache: f32, one in all or one for each of the kv_heads. Default: 1.
  Tensor k_scale{};
  Tensor v_scale{};

  Tensor q_weight{};  ///< [head_size], for a problem that has a `norm`.
  Tensor k_weight{};
  double epsilon = 1e-6;
};

/// Rotary position embedding, with what comes just before and after it in a layer: the norms of q
/// and k, and the write to the KV cache.
struct TILEJIT_API Rope {
  using Args = RopeArgs;

  enum class Pairing {
    halves,    ///< Column i turns with column i + R / 2, as in Llama and GPT-NeoX.
    adjacent,  ///< Column 2i turns with column 2i + 1, as in GPT-J.
  };

  DType dtype = DType::bf16;  ///< bf16 or f16.
  Pairing pairing = Pairing::halves;

  /// With `rms` or `gemma`, each head of q and k is normalised before it is rotated.
  std::optional<Norm::Kind> norm = std::nullopt;

  std::optional<DType> cache_dtype = std::nullopt;  ///< `dtype`, which is the default, or e4m3.
};

}  // namespace tilejit
