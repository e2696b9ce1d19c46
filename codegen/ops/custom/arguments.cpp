#include "codegen/ops/custom/arguments.hpp"

#include <algorithm>
#include <limits>

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"

namespace tilejit::custom {
namespace {

using Kind = Parameter::Kind;

constexpr std::array<std::string_view, 3> kGridNames = {"grid_x", "grid_y", "grid_z"};

/// The bytes of a `Window`.
std::array<uint64_t, 3> window_of(std::string_view name, const Tensor& tensor) {
  const int64_t rows = extent_at(tensor, 1);
  const int64_t columns = extent_at(tensor, 0);
  if (tensor.rank() > 2 || (columns > 1 && stride_at(tensor, 0) != 1) ||
      std::max(rows, columns) > std::numeric_limits<int>::max()) {
    refuse("custom: {} is {}, but must be one row or a row-major matrix, with extents under 2^31",
           name, describe(tensor));
  }
  return {reinterpret_cast<uintptr_t>(tensor.data()), static_cast<uint64_t>(stride_at(tensor, 1)),
          static_cast<uint64_t>(columns << 32 | rows)};
}

}  // namespace

Signature::Signature(const Custom& kernel, const Tiles& tiles)
    : names_(kGridNames.begin(), kGridNames.end()) {
  size_t maps = 0;
  for (const Parameter& parameter : kernel.parameters) {
    if (std::ranges::count(names_, parameter.name) > 0) {
      refuse("custom: a parameter is called {}, which is the name of another or of the grid",
             parameter.name);
    }
    names_.emplace_back(parameter.name);
    Slot& slot = slots_.emplace_back(Slot{parameter.name, parameter.kind, parameter.dtype,
                                          parameter.box, parameter.swizzle, Major::row});
    if (slot.kind < Kind::tma_load) continue;
    if (slot.kind != Kind::tensor_map) {
      const SharedTile& tile = tiles.shared(parameter.tile);
      const TmaBox box = tma_box(tile);
      slot = {slot.name,   slot.kind, tile.dtype(), {1, box.lines, box.width},
              box.swizzle, box.major};
    }
    if (++maps > Launch::kMostMaps)
      refuse("custom: a kernel takes at most {} tensor maps", Launch::kMostMaps);
    // Build a map for a dummy tensor that suits any box, so that any error is the fault of the box.
    with_context("custom: parameter " + parameter.name, [&] {
      const std::vector<int64_t> ones(slot.box.rank(), 1);
      const auto reason =
          why_refused(tensor_map(Tensor(nullptr, slot.dtype, ones), slot.box, slot.swizzle));
      if (reason) refuse("{}", *reason);
    });
  }
}

TensorMapSpec Signature::map_of(const Slot& slot, const Tensor& tensor) {
  if (slot.kind == Kind::tensor_map) return tensor_map(tensor, slot.box, slot.swizzle);
  if (tensor.rank() != 2 && tensor.rank() != 3)
    refuse("it has rank {}, but must be a matrix or a batch of them", tensor.rank());
  const Tensor batch(tensor.data(), tensor.dtype(),
                     {extent_at(tensor, 2), extent_at(tensor, 1), extent_at(tensor, 0)},
                     {stride_at(tensor, 2), stride_at(tensor, 1), stride_at(tensor, 0)});
  const TensorMapSpec map =
      tensor_map(slot.major == Major::row ? batch : batch.transposed(), slot.box, slot.swizzle);
  if (slot.kind == Kind::tma_store && map.dims[0] * size_of(slot.dtype) % 16 != 0) {
    refuse("it is {}, but TMA stores whole runs of 16 bytes, and would write past each line's end",
           describe(tensor));
  }
  return map;
}

void Signature::pack(const Call& call, Arguments& arguments) const {
  call.allow_only(names_);
  for (size_t i = 0; i < kGridNames.size(); ++i) {
    const int64_t blocks = call.integer(kGridNames[i], i == 0 ? std::nullopt : std::optional(1));
    const int most = i == 0 ? std::numeric_limits<int>::max() : 65535;
    if (blocks < 0 || blocks > most)
      refuse("custom: {} is {}, but must be 0 to {}", kGridNames[i], blocks, most);
    arguments.grid[i] = static_cast<int>(blocks);
  }
  const bool is_idle = std::ranges::count(arguments.grid, 0) > 0;
  for (const Slot& slot : slots_) {
    auto& value = arguments.values[arguments.pointers.size()];
    arguments.pointers.push_back(slot.kind < Kind::tma_load ? &value : nullptr);
    if (slot.kind == Kind::scalar) {
      std::ranges::copy(call.element(slot.name, slot.dtype), value.begin());
      continue;
    }
    const Tensor& tensor = call.tensor(slot.name, slot.dtype);
    if (slot.kind == Kind::pointer) {
      value[0] = reinterpret_cast<uintptr_t>(tensor.data());
    } else if (slot.kind == Kind::matrix) {
      value = window_of(slot.name, tensor);
    } else if (!is_idle) {
      with_context(slot.name, [&] {
        arguments.maps.push_back(map_of(slot, tensor));
        if (const auto reason = why_refused(arguments.maps.back()))
          refuse("tensor map: {}", *reason);
      });
    }
  }
}

}  // namespace tilejit::custom
