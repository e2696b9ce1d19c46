#pragma once

#include <array>
#include <vector>

#include <llvm/ADT/SmallVector.h>

#include "codegen/base/op.hpp"
#include "codegen/layout/tile_engines.hpp"
#include "codegen/ops/custom/tiles.hpp"

namespace tilejit::custom {

/// The arguments of a launch. `pointers` points into `values`, so the struct must not be moved.
struct Arguments {
  std::array<int, 3> grid{};
  std::array<std::array<uint64_t, 3>, Launch::kMostArguments> values{};
  llvm::SmallVector<const void*, Launch::kMostArguments> pointers{};
  llvm::SmallVector<TensorMapSpec, Launch::kMostMaps> maps{};
};

/// A kernel's parameters, ready to take calls.
class Signature {
 public:
  Signature(const Custom& kernel, const Tiles& tiles);

  /// Refuses a call that does not match. Allocates nothing.
  void pack(const Call& call, Arguments& arguments) const;

 private:
  struct Slot {
    std::string_view name;
    Parameter::Kind kind;
    DType dtype;
    Coord box;  ///< For a map. For a tile's, it is (1, lines, width).
    int swizzle;
    Major major;
  };

  static TensorMapSpec map_of(const Slot& slot, const Tensor& tensor);

  std::vector<Slot> slots_;
  std::vector<std::string_view> names_;
};

}  // namespace tilejit::custom
