#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "tilejit/export.hpp"

namespace tilejit {

/// The element types that TMA knows, numbered as in the driver.
enum class MapType { u8, u16, u32, i32, u64, i64, f16, f32, f64, bf16, f32_ftz, tf32, tf32_ftz };

inline constexpr int kMaxMapRank = 5;

/// The arguments of `cuTensorMapEncodeTiled`. As there, arrays are innermost first.
struct TensorMapSpec {
  MapType dtype = MapType::u8;
  int rank = 0;
  const void* address = nullptr;
  std::array<int64_t, kMaxMapRank> dims{};
  std::array<int64_t, kMaxMapRank - 1> strides{};  ///< In bytes, of every dimension but the first.
  std::array<int64_t, kMaxMapRank> box{};
  std::array<int64_t, kMaxMapRank> element_strides{1, 1, 1, 1, 1};
  int interleave = 0;    ///< In bytes: 0, 16 or 32.
  int swizzle = 0;       ///< In bytes: 0, 32, 64 or 128.
  int l2_promotion = 0;  ///< In bytes: 0, 64, 128 or 256.
  bool nan_fill = false;
};

/// Why the driver would refuse the map, or nothing if it would accept it. Needs no GPU.
TILEJIT_API std::optional<std::string> why_refused(const TensorMapSpec& map);

}  // namespace tilejit
