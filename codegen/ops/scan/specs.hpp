#pragma once

#include <array>

#include "codegen/base/op.hpp"
#include "codegen/program/program.hpp"
#include "tilejit/distribution.hpp"
#include "tilejit/scan.hpp"

namespace tilejit::scan {

/// In the order of the enum.
inline constexpr std::array<std::string_view, 5> kOperators = {"sum", "product", "min", "max",
                                                               "custom"};

/// A problem's dtypes, with the defaults filled in.
struct Types {
  explicit Types(const Scan& problem);

  DType in;
  DType out;
  DType accumulator;
};

/// A tile's threads, and the runs of 16 bytes that each has. An odd number of runs keeps
/// neighbouring threads in different banks.
struct Shape {
  int threads;
  int runs;
};

/// Kernel i has shape i. The last kernel clears the workspace.
inline constexpr std::array<Shape, 4> kShapes = {{{32, 1}, {256, 1}, {256, 5}, {256, 9}}};
inline constexpr int kClearKernel = kShapes.size();
inline constexpr int kClearThreads = 256;

/// A tile as plain numbers.
struct Footprint {
  Footprint(const Shape& shape, const Types& types);

  int threads;
  int elements;
  int out_offset;
  int shared_bytes;
};

/// Each thread has consecutive elements.
Distribution stretches(const Shape& shape, const Types& types);

/// `program` is the body of a custom operator.
KernelSource emit(int kernel, const Scan& problem, const Program& program, bool has_tma);

}  // namespace tilejit::scan
