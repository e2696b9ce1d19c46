#pragma once

#include <string>

#include "codegen/base/op.hpp"

namespace tilejit {

/// Compiles in a moment. Each value makes another kernel.
inline KernelSource tiny_kernel(int value = 1) {
  return {"tiny",
          "extern \"C\" __global__ void tiny(int* p) { *p = " + std::to_string(value) + "; }"};
}

}  // namespace tilejit
