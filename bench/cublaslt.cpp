#include "bench/cublaslt.hpp"

#include "codegen/refuse.hpp"

namespace tilejit::bench {
namespace {

constexpr size_t kWorkspaceBytes = 64 << 20;
constexpr int kHeuristics = 8;

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    fail(ErrorCode::driver_failed, "cuBLASLt: {}", cublasLtGetStatusString(status));
  }
}

cublasLtHandle_t handle() {
  static cublasLtHandle_t shared = nullptr;
  if (shared == nullptr) check(cublasLtCreate(&shared));
  return shared;
}

/// cuBLASLt is column-major, so it sees each row-major matrix transposed.
std::shared_ptr<cublasLtMatrixLayoutOpaque_t> row_major(int64_t lines, int64_t length) {
  cublasLtMatrixLayout_t layout = nullptr;
  check(cublasLtMatrixLayoutCreate(&layout, CUDA_R_16BF, length, lines, length));
  return {layout, cublasLtMatrixLayoutDestroy};
}

}  // namespace

CublasLtGemm::CublasLtGemm(int64_t m, int64_t n, int64_t k)
    : workspace_(kWorkspaceBytes),
      a_(row_major(m, k)),
      b_(row_major(n, k)),
      out_(row_major(m, n)),
      algorithms_(kHeuristics) {
  cublasLtMatmulDesc_t operation = nullptr;
  check(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  operation_.reset(operation, cublasLtMatmulDescDestroy);
  const cublasOperation_t transpose = CUBLAS_OP_T;
  check(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                       sizeof(transpose)));

  cublasLtMatmulPreference_t preference = nullptr;
  check(cublasLtMatmulPreferenceCreate(&preference));
  check(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                             &kWorkspaceBytes, sizeof(kWorkspaceBytes)));
  int found = 0;
  check(cublasLtMatmulAlgoGetHeuristic(handle(), operation, b_.get(), a_.get(), out_.get(),
                                       out_.get(), preference, kHeuristics, algorithms_.data(),
                                       &found));
  check(cublasLtMatmulPreferenceDestroy(preference));
  algorithms_.resize(found);
}

void CublasLtGemm::run(size_t algorithm, const GemmArgs& args) const {
  const float one = 1;
  const float zero = 0;
  check(cublasLtMatmul(handle(), operation_.get(), &one, args.b.data(), b_.get(), args.a.data(),
                       a_.get(), &zero, args.out.data(), out_.get(), args.out.data(), out_.get(),
                       &algorithms_[algorithm].algo, workspace_.data(), workspace_.size(),
                       harness::Gpu::get().stream));
}

}  // namespace tilejit::bench
