#include "bench/cublaslt.hpp"

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"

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

/// cuBLASLt is column-major, so it sees each row-major matrix transposed, and its A is our b.
std::shared_ptr<cublasLtMatrixLayoutOpaque_t> row_major(const Tensor& matrix) {
  const int64_t length = extent_at(matrix, 0);
  cublasLtMatrixLayout_t layout = nullptr;
  check(cublasLtMatrixLayoutCreate(&layout,
                                   matrix.dtype() == DType::e4m3 ? CUDA_R_8F_E4M3 : CUDA_R_16BF,
                                   length, extent_at(matrix, 1), length));
  return {layout, cublasLtMatrixLayoutDestroy};
}

template <class Value>
void set_attribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
                   Value value) {
  check(cublasLtMatmulDescSetAttribute(operation, attribute, static_cast<const void*>(&value),
                                       sizeof(Value)));
}

}  // namespace

CublasLtGemm::CublasLtGemm(Scaling scaling, const GemmArgs& args)
    : workspace_(kWorkspaceBytes),
      a_(row_major(args.a)),
      b_(row_major(args.b)),
      out_(row_major(args.out)),
      algorithms_(kHeuristics) {
  cublasLtMatmulDesc_t operation = nullptr;
  check(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  operation_.reset(operation, cublasLtMatmulDescDestroy);
  set_attribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  point_at_scales(args);
  if (scaling == Scaling::block) {
#if CUBLAS_VERSION >= 120900
    set_attribute(operation, CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
                  CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
    set_attribute(operation, CUBLASLT_MATMUL_DESC_B_SCALE_MODE,
                  CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
#else
    algorithms_.clear();
    return;
#endif
  }

  cublasLtMatmulPreference_t preference = nullptr;
  check(cublasLtMatmulPreferenceCreate(&preference));
  check(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                             &kWorkspaceBytes, sizeof(kWorkspaceBytes)));
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      handle(), operation, b_.get(), a_.get(), out_.get(), out_.get(), preference, kHeuristics,
      algorithms_.data(), &found);
  check(cublasLtMatmulPreferenceDestroy(preference));
  algorithms_.resize(status == CUBLAS_STATUS_SUCCESS ? found : 0);
}

void CublasLtGemm::point_at_scales(const GemmArgs& args) const {
  if (args.a_scales.rank() == 0) return;
  set_attribute(operation_.get(), CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, args.b_scales.data());
  set_attribute(operation_.get(), CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, args.a_scales.data());
}

void CublasLtGemm::run(size_t algorithm, const GemmArgs& args) const {
  point_at_scales(args);
  const float one = 1;
  const float zero = 0;
  check(cublasLtMatmul(handle(), operation_.get(), &one, args.b.data(), b_.get(), args.a.data(),
                       a_.get(), &zero, args.out.data(), out_.get(), args.out.data(), out_.get(),
                       &algorithms_[algorithm].algo, workspace_.data(), workspace_.size(),
                       verify::Gpu::get().stream));
}

}  // namespace tilejit::bench
