// Every kernel that the selector can pick, with the selector overruled.

#include "codegen/ops/gemm/hopper/specs.hpp"
#include "runtime/parallel.hpp"
#include "tests/gpu/gemm_test.hpp"

namespace tilejit::gemm {
namespace {

class GemmTiles : public GemmTest {
 protected:
  /// The variant's kernels that this GPU can run, compiled in parallel.
  const Catalog& compiled_catalog(const Variant& variant) {
    const Catalog& kernels = catalog(variant, Gpu::get().target);
    parallel_for(kernels.size(), [&](size_t i) {
      engine_->fetch(kernels[i]->emit(variant.formula), Gpu::get().target);
    });
    return kernels;
  }

  void run(const Gemm& problem, const Tile& tile, Cluster cluster, const GemmArgs& args,
           const LaunchOptions& options = {}) {
    pinned(problem, tile, cluster, options)(args);
  }

  /// Each kernel does a ragged batch with few SMs, so that blocks take many tiles and clusters meet
  /// odd counts, and must give the bits of the first. Then it does less than one tile.
  void check_catalog(Gemm problem) {
    problem.n = 603;
    problem.k = 1099;
    const GemmCase ragged(problem, 301, 2);
    std::vector<uint32_t> first_bits;
    for (const auto& kernel : compiled_catalog(variant_of(problem))) {
      const Tile& tile = kernel->tile();
      Gemm tiny = problem;
      tiny.n = tile.n - 5;
      tiny.k = tile.k / 2 + 3;
      const GemmCase partial(tiny, tile.m - 3);
      for (const Cluster cluster : kClusters) {
        if (!kernel->allows(cluster)) continue;
        SCOPED_TRACE(name_of(tile) + " " + name_of(cluster));
        ragged.out.poison();
        run(problem, tile, cluster, ragged.args(), {.sm_budget = 8, .constant_weights = true});
        if (first_bits.empty()) {
          ASSERT_TRUE(ragged.is_right());
          first_bits = ragged.out.bits();
        }
        EXPECT_TRUE(ragged.out.bits() == first_bits) << ragged.is_right().message();
        EXPECT_TRUE(ragged.out.guards_are_intact());

        partial.out.poison();
        run(tiny, tile, cluster, partial.args());
        EXPECT_TRUE(partial.is_right());
      }
    }
  }
};

TEST_F(GemmTiles, Bf16RowByRow) { check_catalog({}); }

TEST_F(GemmTiles, F16ColumnByColumn) {
  check_catalog({.dtype = DType::f16, .a_major = Major::column, .b_major = Major::column});
}

TEST_F(GemmTiles, Bf16ColumnByRowToF32) {
  check_catalog({.out_dtype = DType::f32, .a_major = Major::column});
}

TEST_F(GemmTiles, F16RowByColumnToF32) {
  check_catalog({.dtype = DType::f16, .out_dtype = DType::f32, .b_major = Major::column});
}

TEST_F(GemmTiles, HeldChunksAreSentHoweverFewStagesFollow) {
  if (!Gpu::get().target.is_hopper()) GTEST_SKIP() << "only Hopper's kernels hold chunks";
  for (const auto& kernel : compiled_catalog({})) {
    if (kernel->tile().family == kGeneral ||
        !hopper::Footprint(kernel->tile(), {}, Gpu::get().target).holds_chunks)
      continue;
    for (int stages = 1; stages <= 5; ++stages) {
      const Gemm problem = {.n = 600, .k = stages * kernel->tile().k};
      const GemmCase c(problem, 300);
      const Cluster pair = kernel->allows({1, 2}) ? Cluster{1, 2} : Cluster{2, 1};
      run(problem, kernel->tile(), pair, c.args(), {.sm_budget = 2});
      EXPECT_TRUE(c.is_right()) << name_of(kernel->tile()) << ", " << stages << " stages";
    }
  }
}

// Kernels pad K with different numbers of zeros, which must not show in the sign of a zero.
TEST_F(GemmTiles, SumsThatUnderflowHaveOneSign) {
  const Gemm problem = {.n = 64, .k = 64};
  const GemmCase tiny(problem, 64);
  verify::fill(tiny.a.tensor(), Normal{3, 0, 1e-30F});
  verify::fill(tiny.b.tensor(), Normal{4, 0, 1e-30F});
  std::vector<uint32_t> first_bits;
  for (const auto& kernel : compiled_catalog({})) {
    run(problem, kernel->tile(), {}, tiny.args());
    if (first_bits.empty()) first_bits = tiny.out.bits();
    ASSERT_TRUE(tiny.out.bits() == first_bits) << name_of(kernel->tile());
  }
}

// With no guard bands, so that compute-sanitizer sees the first byte past each operand.
TEST_F(GemmTiles, MemcheckEachFamily) {
  constexpr int64_t kM = 136;
  constexpr int64_t kK = 328;
  const std::array<std::pair<Tile, Cluster>, 10> kernels = {{
      {{kGeneral, 16, 64, 128}, {1, 1}},
      {{kGeneral, 128, 128, 32}, {1, 1}},
      {{kSmallM, 16, 48, 128}, {1, 1}},
      {{kSmallM, 32, 80, 128}, {1, 2}},
      {{kMidM, 48, 64, 128}, {2, 2}},
      {{kMidM, 112, 128, 64}, {1, 2}},
      {{kLargeM, 64, 48, 128}, {1, 2}},
      {{kLargeM, 64, 80, 128}, {1, 4}},
      {{kLargeM, 128, 256, 64}, {2, 1}},
      {{kLargeM, 256, 192, 64}, {1, 1}},
  }};
  for (const auto& [tile, cluster] : kernels) {
    if (tile.family != kGeneral && !Gpu::get().target.is_hopper()) continue;
    for (const auto& [n, out_dtype, b_major] : {std::tuple{264, DType::bf16, Major::row},
                                                {263, DType::bf16, Major::row},
                                                {264, DType::f32, Major::column}}) {
      if (tile.family != kGeneral &&
          !hopper::suits(tile, variant_of({.out_dtype = out_dtype, .b_major = b_major})))
        continue;
      const int64_t k = tile.family == kGeneral && n % 2 == 1 ? kK - 1 : kK;
      const Buffer a(2 * kM * k);
      const Buffer b(2 * k * n);
      const Buffer out(size_of(out_dtype) * kM * n);
      const GemmArgs args = {Tensor(a.data(), DType::bf16, {kM, k}),
                             b_major == Major::row
                                 ? Tensor(b.data(), DType::bf16, {n, k})
                                 : Tensor(b.data(), DType::bf16, {k, n}).transposed(),
                             Tensor(out.data(), out_dtype, {kM, n})};
      verify::fill(args.a, Normal{1});
      verify::fill(args.b, Normal{2});
      out.set(0xff);
      run({.n = n, .k = k, .out_dtype = out_dtype, .b_major = b_major}, tile, cluster, args,
          {.sm_budget = 4, .constant_weights = true});
      EXPECT_EQ(verify::check_gemm(args), std::nullopt) << name_of(tile) << ", n = " << n;
    }
  }
}

}  // namespace
}  // namespace tilejit::gemm
