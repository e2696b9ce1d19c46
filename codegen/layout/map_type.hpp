#pragma once

#include <array>
#include <string_view>

#include "tilejit/tensor.hpp"
#include "tilejit/tensor_map.hpp"

namespace tilejit {

struct MapTypeFacts {
  std::string_view name;
  int size;
  bool is_float;
};

/// In the order of the enum.
inline constexpr std::array<MapTypeFacts, 13> kMapTypes = {{
    {"u8", 1, false},
    {"u16", 2, false},
    {"u32", 4, false},
    {"i32", 4, false},
    {"u64", 8, false},
    {"i64", 8, false},
    {"f16", 2, true},
    {"f32", 4, true},
    {"f64", 8, true},
    {"bf16", 2, true},
    {"f32_ftz", 4, true},
    {"tf32", 4, true},
    {"tf32_ftz", 4, true},
}};

inline const MapTypeFacts& facts_of(MapType type) { return kMapTypes[static_cast<size_t>(type)]; }

/// TMA moves bits, so a dtype that it does not know goes as the unsigned integer of its size.
MapType map_type_of(DType dtype);

}  // namespace tilejit
