#pragma once

// The second launch of a split K, which adds up the parts and applies the epilogue.

#include <memory>

#include "codegen/base/op.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit::gemm {

/// Its call has the operands of the whole problem, but with the parts' sums as `a`.
std::unique_ptr<KernelSet> summing_kernel(const Gemm& problem);

/// Its time on an H100, fitted to 25 narrow problems.
inline double summing_microseconds(int64_t outputs, int parts) {
  return 1.63 + double(outputs) * (1.65e-6 + 0.72e-6 * parts);
}

}  // namespace tilejit::gemm
