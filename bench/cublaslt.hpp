#pragma once

#include <cublasLt.h>

#include <memory>
#include <vector>

#include "tilejit/gemm.hpp"
#include "verify/gpu.hpp"

namespace tilejit::bench {

/// cuBLASLt's top 8 heuristics, given 64 MiB of workspace, for one packed row-major GEMM to bf16,
/// from bf16, or from e4m3 with tensor or block scales. There may be none.
///
/// Of block scales, those of `a` must be column-major, with M a multiple of 4, and those of `b`
/// row-major, with a multiple of 4 in each row. Fast accumulation is off.
class CublasLtGemm {
 public:
  CublasLtGemm(Scaling scaling, const GemmArgs& args);

  size_t algorithms() const { return algorithms_.size(); }
  void run(size_t algorithm, const GemmArgs& args) const;

 private:
  void point_at_scales(const GemmArgs& args) const;

  verify::Buffer workspace_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> a_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> b_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> out_;
  std::vector<cublasLtMatmulHeuristicResult_t> algorithms_;
};

}  // namespace tilejit::bench
