#pragma once

#include "codegen/base/op.hpp"
#include "tilejit/sort.hpp"

namespace tilejit::sort {

/// Short arrays take small tiles, so that they too spread over many SMs. The larger a tile, the
/// longer the runs that it writes, so the largest takes a whole SM if the GPU has the room.
enum class Size { small, large, largest };
inline constexpr int kSizes = 3;

/// A problem's kernels are numbered in this order. The first two stages have one of each size.
struct Kernel {
  enum class Stage { count, scatter, offsets, starts };

  static Kernel numbered(int number) {
    if (number >= 2 * kSizes) return {Stage{number - 2 * kSizes + 2}};
    return {Stage{number / kSizes}, Size{number % kSizes}};
  }

  int number() const {
    return stage < Stage::offsets ? int(stage) * kSizes + int(size) : 2 * kSizes + int(stage) - 2;
  }

  Stage stage;
  Size size = Size::small;
};
inline constexpr int kKernels = 2 * kSizes + 2;

struct Shape {
  int threads;
  int items;  ///< Of each thread.
  int shared_bytes = 0;
  int alignment = 1;  ///< See templates/sort/scatter.cuh.

  int tile() const { return threads * items; }
};

/// Zero for a sort of keys alone.
int value_bytes(const Sort& problem);

uint64_t largest_rank(const Sort& problem);

Shape shape_of(Kernel kernel, const Sort& problem, const Target& target);

/// The value of `max_key` is a launch argument, and kernels see only the size of a value.
KernelSource emit(Kernel kernel, const Sort& problem, const Target& target);

}  // namespace tilejit::sort
