#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "tilejit/export.h"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// The bits that keys from 0 to `max_key` have: 1 for 0 and 1, 2 for 2 and 3, and so on to 64.
constexpr int num_bits(uint64_t max_key) {
  return std::max(static_cast<int>(std::bit_width(max_key)), 1);
}

/// All but `starts` and `workspace` are packed arrays of one length. Any output may be left out.
struct TILEJIT_API SortArgs {
  Tensor keys;
  Tensor out_keys{};
  Tensor values{};

  /// The values in the keys' new order. With no `values`, each key's old index: an argsort.
  Tensor out_values{};

  /// `max_key + 2` entries of i32 or i64: the position in the sorted output at which each key value
  /// starts, followed by the array's length.
  Tensor starts{};

  /// At least `Plan::workspace_bytes`. Without it, what is needed comes from the stream's pool.
  Tensor workspace{};
};

/// A stable radix sort.
struct TILEJIT_API Sort {
  using Args = SortArgs;

  DType dtype = DType::u32;                         ///< Of the keys.
  std::optional<DType> value_dtype = std::nullopt;  ///< Of `out_values`, if there are any.
  bool descending = false;

  /// For integer keys: only `num_bits(max_key)` bits are sorted, 8 in each pass. Keys that are
  /// larger, or negative, sort as `max_key` does.
  std::optional<uint64_t> max_key = std::nullopt;
};

}  // namespace tilejit
