#pragma once

#include <cublasLt.h>

#include <memory>
#include <vector>

#include "bench/harness/gpu.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit::bench {

/// cuBLASLt's top 8 heuristics, given 64 MiB of workspace, for one packed row-major bf16 GEMM.
class CublasLtGemm {
 public:
  CublasLtGemm(int64_t m, int64_t n, int64_t k);

  size_t algorithms() const { return algorithms_.size(); }
  void run(size_t algorithm, const GemmArgs& args) const;

 private:
  harness::Buffer workspace_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> a_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> b_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> out_;
  std::vector<cublasLtMatmulHeuristicResult_t> algorithms_;
};

}  // namespace tilejit::bench
