// The rules of cuTensorMapEncodeTiled, whose only answer to a broken one is "invalid value". They
// follow what driver 580 does, which is not always what cuda.h says: the inner box is a multiple of
// 16 bytes with interleave too, the box has a size limit, and strides may be zero or overlap.

#include <algorithm>

#include <fmt/ranges.h>

#include "codegen/layout/map_type.hpp"
#include "tilejit/tensor_map.hpp"

namespace tilejit {
namespace {

using Refusal = std::optional<std::string>;

constexpr int64_t kMaxDim = int64_t{1} << 32;
constexpr int64_t kStrideLimit = int64_t{1} << 40;
constexpr int64_t kMaxBox = 256;
constexpr int64_t kMaxElementStride = 8;
constexpr int64_t kMaxBoxBytes = 233472;

/// These rules are checked on every launch, so the code that formats messages is kept out of line.
template <class... Args>
[[gnu::cold, gnu::noinline]] Refusal because(fmt::format_string<Args...> format, Args... args) {
  return fmt::format(format, std::move(args)...);
}

Refusal check_choice(std::string_view field, int value, std::initializer_list<int> choices) {
  if (std::ranges::find(choices, value) != choices.end()) return std::nullopt;
  return because("{} is {}, but must be one of {} (bytes)", field, value, fmt::join(choices, ", "));
}

Refusal check_modes(const TensorMapSpec& map) {
  if (map.rank < 1 || map.rank > kMaxMapRank) {
    return because("rank is {}, but must be 1 to {}; merge dimensions that are contiguous",
                   map.rank, kMaxMapRank);
  }
  if (auto refusal = check_choice("interleave", map.interleave, {0, 16, 32})) return refusal;
  if (auto refusal = check_choice("swizzle", map.swizzle, {0, 32, 64, 128})) return refusal;
  if (auto refusal = check_choice("l2_promotion", map.l2_promotion, {0, 64, 128, 256})) {
    return refusal;
  }
  if (map.interleave != 0 && map.rank < 3) {
    return because("rank is {}, but interleave {} needs 3 or more; set interleave to 0", map.rank,
                   map.interleave);
  }
  if (map.nan_fill && !facts_of(map.dtype).is_float) {
    return because("nan_fill is set, but {} is no floating-point dtype; fill with zeros",
                   facts_of(map.dtype).name);
  }
  return std::nullopt;
}

Refusal check_tensor(const TensorMapSpec& map) {
  const unsigned alignment = map.interleave == 32 ? 32 : 16;
  if (const auto past = reinterpret_cast<uintptr_t>(map.address) & (alignment - 1); past != 0) {
    return because(
        "address is {} bytes past a multiple of {}, but must be on one; start the map at an "
        "aligned address and add the offset to the coordinates",
        past, alignment);
  }
  for (int i = 0; i < map.rank; ++i) {
    if (map.dims[i] < 1 || map.dims[i] > kMaxDim) {
      return because("dims[{}] is {}, but must be 1 to 2^32; {}", i, map.dims[i],
                     map.dims[i] < 1 ? "an empty tensor needs no map" : "split the dimension");
    }
  }
  for (int i = 0; i + 1 < map.rank; ++i) {
    if (map.strides[i] < 0 || map.strides[i] >= kStrideLimit) {
      return because("strides[{}] is {}, but must be 0 or more and under 2^40; it counts bytes", i,
                     map.strides[i]);
    }
    if ((map.strides[i] & (alignment - 1)) != 0) {
      return because(
          "strides[{}] is {}, but must be a multiple of {}; it counts bytes, not elements, and "
          "shorter rows need padding",
          i, map.strides[i], alignment);
    }
  }
  return std::nullopt;
}

Refusal check_box(const TensorMapSpec& map) {
  const int element = facts_of(map.dtype).size;
  int64_t bytes = element;
  for (int i = 0; i < map.rank; ++i) {
    if (map.box[i] < 1 || map.box[i] > kMaxBox) {
      return because("box[{}] is {}, but must be 1 to {}; move a larger tile as several boxes", i,
                     map.box[i], kMaxBox);
    }
    const int64_t step = map.element_strides[i];
    if (step < 1 || step > kMaxElementStride) {
      return because(
          "element_strides[{}] is {}, which is {}; it is a step, 1 to take every element, and a "
          "row pitch belongs in `strides`, in bytes",
          i, step, step < 1 ? "under 1" : "over 8");
    }
    bytes *= step == 1 ? map.box[i] : map.box[i] / step;
  }
  const int64_t inner = map.box[0] * element;
  if (inner % 16 != 0) {
    return because(
        "box[0] is {}, or {} bytes, but must be a multiple of 16 bytes; make it a "
        "multiple of {}",
        map.box[0], inner, 16 / element);
  }
  if (map.interleave == 0 && map.swizzle != 0 && inner > map.swizzle) {
    return because(
        "box[0] is {}, or {} bytes, but must be no wider than the {}-byte swizzle; "
        "make it at most {} and move several boxes",
        map.box[0], inner, map.swizzle, map.swizzle / element);
  }
  if (bytes > kMaxBoxBytes) {
    return because("box holds {} bytes, but the most is {}, an SM's shared memory; shrink it",
                   bytes, kMaxBoxBytes);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> why_refused(const TensorMapSpec& map) {
  if (static_cast<size_t>(map.dtype) >= kMapTypes.size()) {
    return because("dtype is {}, which is no MapType", static_cast<int>(map.dtype));
  }
  if (auto refusal = check_modes(map)) return refusal;
  if (auto refusal = check_tensor(map)) return refusal;
  return check_box(map);
}

}  // namespace tilejit
