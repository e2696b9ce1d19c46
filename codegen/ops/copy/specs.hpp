#pragma once

#include "codegen/base/op.hpp"
#include "tilejit/shared_tile.hpp"

namespace tilejit::copy {

/// A problem's kernels, in the order of their numbers.
enum class Kernel { runs, elements, transpose_runs, transpose_elements };
inline constexpr int kKernels = 4;

inline bool is_transpose(Kernel kernel) { return kernel >= Kernel::transpose_runs; }

inline constexpr int kThreads = 256;

/// The element types that kernels are compiled for.
struct Types {
  /// A copy that converts nothing moves bits, so dtypes of one size share their kernels.
  Types(DType src, DType dst);

  DType from;
  DType to;

  /// The elements in 16 bytes of the wider type.
  int longest_run() const;

  /// The elements that one instruction of the kernel moves.
  int run(Kernel kernel) const;

  /// The units that each thread of the `runs` or `elements` kernel has in flight.
  int depth(Kernel kernel) const;
};

/// Of `transpose_runs`.
struct TransposeSpecs {
  Distribution read;    ///< Each thread holds a few rows of one run.
  Distribution turned;  ///< The same elements, with each thread's columns as runs.
  SharedTile stage;
  Distribution write;  ///< Over the transposed tile.
};

TransposeSpecs transpose_specs(const Types& types);

/// The tile of `transpose_elements`; see templates/copy/ragged_transpose.cuh.
struct RaggedTile {
  explicit RaggedTile(const Types& types);

  static constexpr int kColumns = 64;
  int rows;
  int overlap;
  int pitch;
  SharedTile stage;
};

KernelSource emit(Kernel kernel, const Types& types);

}  // namespace tilejit::copy
