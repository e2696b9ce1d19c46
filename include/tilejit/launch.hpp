#pragma once

#include <cstdint>

struct CUstream_st;

namespace tilejit {

/// The same type as `cudaStream_t` and `CUstream`. Null is the legacy default stream.
using Stream = CUstream_st*;

/// The sizes from `first` to `last`, both included.
struct Range {
  int64_t first = 0;
  int64_t last = 0;

  friend bool operator==(const Range&, const Range&) = default;
};

/// Choices made at each call. None of them changes a result's bits or needs another kernel.
struct LaunchOptions {
  /// The most SMs that the call may occupy. Zero means no limit beyond the problem's own.
  int sm_budget = 0;

  /// Uses programmatic dependent launch: the kernel sets itself up while the one before it in the
  /// stream is finishing. It still waits for that kernel before it touches an operand.
  bool overlap = true;

  /// A promise that no kernel still running in the stream writes the weights (a GEMM's `b`), so
  /// that an overlapped kernel may start to load them before it waits. On a norm, rope or route,
  /// the promise is about the weights of the GEMMs that follow; see docs/layer.md.
  bool constant_weights = false;
};

}  // namespace tilejit
