#pragma once

#include "codegen/base/op.hpp"
#include "tilejit/sort.hpp"

namespace tilejit::sort {

/// A problem's kernels, in the order of their numbers. Short arrays take small tiles, so that they
/// too spread over many SMs.
enum class Kernel { count_small, count_large, scatter_small, scatter_large, offsets, starts };
inline constexpr int kKernels = 6;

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

Shape shape_of(Kernel kernel, const Sort& problem);

/// The value of `max_key` is a launch argument, and kernels see only the size of a value.
KernelSource emit(Kernel kernel, const Sort& problem);

}  // namespace tilejit::sort
