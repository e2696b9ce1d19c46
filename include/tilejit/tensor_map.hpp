#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "tilejit/coord.hpp"
#include "tilejit/export.h"
#include "tilejit/shared_tile.hpp"
#include "tilejit/tensor.hpp"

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

/// The map that moves boxes of a tensor whose last dimension is contiguous. `box` is in the
/// tensor's own order, outermost first, and `swizzle` is in bytes. The other modes may be set on
/// the result.
TILEJIT_API TensorMapSpec tensor_map(const Tensor& tensor, const Coord& box, int swizzle = 0);

/// The map that moves a shared tile to or from the last two dimensions of a tensor.
TILEJIT_API TensorMapSpec tensor_map(const Tensor& tensor, const SharedTile& tile);

/// Why the driver would refuse the map, or nothing if it would accept it. Needs no GPU.
TILEJIT_API std::optional<std::string> why_refused(const TensorMapSpec& map);

/// What a kernel takes as a `__grid_constant__` parameter: a `CUtensorMap`.
struct alignas(128) TensorMap {
  std::array<uint64_t, 16> opaque;
};

/// Has the driver encode the map. Throws what `why_refused` says, if it says anything.
TILEJIT_API TensorMap encode(const TensorMapSpec& map);

}  // namespace tilejit
