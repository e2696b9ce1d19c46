#pragma once

#include <gmock/gmock.h>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/dtype.hpp"
#include "runtime/environment.hpp"
#include "tilejit/tilejit.hpp"
#include "verify/data.hpp"
#include "verify/gemm_reference.hpp"
#include "verify/gpu.hpp"

namespace tilejit {

using verify::Buffer;
using verify::Gpu;
using verify::Matrix;
using verify::Placement;

/// Skips where there is no GPU, or fails there if TILEJIT_REQUIRE_GPU is set.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    const auto reason = Gpu::why_absent();
    if (!reason) return;
    if (!environment("TILEJIT_REQUIRE_GPU").empty()) FAIL() << *reason;
    GTEST_SKIP() << *reason;
  }

  static Stream stream() { return Gpu::get().stream; }

  /// Compiles in parallel what would otherwise be compiled one call at a time.
  template <class Problems>
  void warm(const Problems& problems) const {
    Manifest manifest;
    for (const auto& problem : problems) manifest.problems.emplace_back(problem);
    EXPECT_THAT(runtime_.warm(manifest).failures, testing::IsEmpty());
  }

  Runtime runtime_;
};

/// Lines padded with NaN to a pitch that TMA takes.
inline Placement padded(int64_t rows, int64_t columns, Major major = Major::row) {
  return {.major = major, .pitch = round_up(major == Major::row ? columns : rows, 8) + 8};
}

/// Random inputs and a poisoned output, each between guard bands.
struct GemmCase {
  Matrix a;
  Matrix b;
  Matrix out;

  GemmCase(Matrix a_matrix, Matrix b_matrix, Matrix out_matrix)
      : a(std::move(a_matrix)), b(std::move(b_matrix)), out(std::move(out_matrix)) {
    verify::fill(a.tensor(), Normal{1});
    verify::fill(b.tensor(), Normal{2});
  }

  GemmCase(const Gemm& p, int64_t m, int64_t batch = 1)
      : GemmCase(Matrix(p.dtype, batch, m, p.k, padded(m, p.k, p.a_major)),
                 Matrix(p.dtype, batch, p.n, p.k, padded(p.n, p.k, p.b_major)),
                 Matrix(p.out_dtype.value_or(p.dtype), batch, m, p.n, padded(m, p.n))) {}

  GemmArgs args() const { return {a.tensor(), b.tensor(), out.tensor()}; }

  testing::AssertionResult is_right() const {
    if (const auto wrong = verify::check_gemm(args())) return testing::AssertionFailure() << *wrong;
    if (!out.guards_are_intact()) return testing::AssertionFailure() << "it wrote outside out";
    return testing::AssertionSuccess();
  }
};

/// Rows `first` to `first + count` of a batch of one matrix.
inline Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count) {
  const int64_t offset = first * tensor.strides()[1] * size_of(tensor.dtype());
  return {static_cast<std::byte*>(tensor.data()) + offset,
          tensor.dtype(),
          {count, tensor.extents()[2]},
          {tensor.strides()[1], tensor.strides()[2]}};
}

}  // namespace tilejit
