#pragma once

// A checked call's operands as a kernel's arguments.

#include <array>
#include <cstdint>

#include "codegen/base/call.hpp"
#include "codegen/ops/gemm/problem/operands.hpp"
#include "templates/gemm/params.cuh"

namespace tilejit::gemm {

/// A batch of matrices as the kernels see it: `lines` contiguous runs of `length` elements.
struct Matrices {
  void* data = nullptr;
  DType dtype = DType::bf16;
  int64_t batch = 1;
  int64_t lines = 0;
  int64_t length = 0;
  int64_t pitch = 0;
  int64_t batch_stride = 0;  ///< Zero if one matrix serves the whole batch.
  bool suits_tma = false;

  bool empty() const { return batch == 0 || lines == 0 || length == 0; }
};

Matrices matrices_of(const Tensor& tensor, Major major);

struct Arguments {
  /// Fills in all that the operands decide. The kernel that is chosen adds its schedule.
  Arguments(const OperandTable& table, const Call& call);

  const Matrices& operator[](Side side) const { return matrices[static_cast<int>(side)]; }

  /// `a`, `b`, and `b_up` if there is one.
  llvm::ArrayRef<Matrices> inputs() const { return {matrices.data(), input_count}; }

  std::array<Matrices, kSides> matrices;
  size_t input_count = 0;
  bool is_in_place = false;  ///< The epilogue reads `out`, so no element may be computed twice.
  GemmParams params{};
};

}  // namespace tilejit::gemm
