#pragma once

#include <array>
#include <span>
#include <string_view>

#include "codegen/ops/gemm/problem/operands.hpp"

namespace tilejit::gemm::hopper {

struct MapArgument {
  Side side;
  std::string_view name;
};

/// A kernel's tensor maps, in the order of its arguments. Its `Params` follow them.
inline std::span<const MapArgument> map_arguments(const Variant& variant) {
  static constexpr std::array<MapArgument, kSides> kAll = {
      {{Side::a, "a_map"}, {Side::b, "b_map"}, {Side::out, "out_map"}, {Side::b_up, "b_up_map"}}};
  return std::span(kAll).first(variant.matrices > 1 ? kSides : kSides - 1);
}

}  // namespace tilejit::gemm::hopper
