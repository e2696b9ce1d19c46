#pragma once

#include <cstdint>

#include "codegen/op.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit::gemm {

/// The largest M, N, K and batch count.
inline constexpr int64_t kMaxExtent = int64_t{1} << 30;

/// A batch of matrices as the kernels see it: `lines` contiguous runs of `length` elements.
struct Matrices {
  void* data = nullptr;
  DType dtype = DType::bf16;
  int64_t batch = 1;
  int64_t lines = 0;
  int64_t length = 0;
  int64_t pitch = 0;
  int64_t batch_stride = 0;  ///< Zero if one matrix serves the whole batch.

  bool empty() const { return batch == 0 || lines == 0 || length == 0; }
  bool suits_tma() const;
};

struct CallMatrices {
  Matrices a;
  Matrices b;
  Matrices out;
};

/// Refuses a problem that no call could match.
void check_problem(const Gemm& problem);

/// Refuses a size outside 0 to `kMaxExtent`.
void check_extent(std::string_view name, int64_t extent);

/// Refuses sizes at which a matrix, or the whole output, would pass the limit on a tensor's bytes.
void check_spans(const Gemm& problem, int64_t batch, int64_t m);

/// The problem that these tensors pose. It leaves most checks to `check_call`.
Gemm infer_problem(const GemmArgs& args);

/// Refuses a call that does not suit the problem. Returns M, or 0 if `out` is empty.
int64_t check_call(const Gemm& problem, const Call& call);

/// The operands of a checked call.
CallMatrices matrices_of(const Gemm& problem, const Call& call);

}  // namespace tilejit::gemm
