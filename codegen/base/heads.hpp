#pragma once

// The operands that `rope` and `attention` share: the heads of a batch of tokens, and a KV cache.

#include <optional>

#include "codegen/base/call.hpp"
#include "templates/heads/params.cuh"

namespace tilejit {

/// The most tokens, and the most slots of one sequence. Kernels count both in 32 bits.
inline constexpr int64_t kMostTokens = 1 << 28;

/// Refuses a problem whose cache is neither of its own dtype nor e4m3.
void check_cache_dtype(std::string_view op, DType dtype, std::optional<DType> cache_dtype);

/// Checks "k_cache", "v_cache", "k_scale" and "v_scale", and returns the first.
const Tensor& checked_cache(const Call& call, DType dtype, int64_t kv_heads, int64_t head_size);

/// Each is all zeros for an operand that is left out.
Heads heads_of(const Call& call, std::string_view name);
CachedHeads cached_heads_of(const Call& call, std::string_view name, std::string_view scale_name);

}  // namespace tilejit
