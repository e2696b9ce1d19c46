#include "tests/gpu/gpu_test.hpp"
#include "verify/primitives.hpp"

namespace tilejit {
namespace {

using Fills = GpuTest;

TEST_F(Fills, EveryDtypeHasTheHostsBitsWhateverItsStrides) {
  std::vector<Fill> fills;
  for (int i = 0; i <= int(DType::complex_f64); ++i) {
    const DType dtype{i};
    fills.insert(fills.end(), {{dtype, Uniform{7}},
                               {dtype, Cyclic{dtype == DType::boolean ? 2 : 101}},
                               {dtype, Constant{1}}});
    if (dtype != DType::boolean)
      fills.push_back(
          {dtype,
           Uniform{~uint64_t{0}, kind_of(dtype) == NumberKind::unsigned_integer ? 3 : -100, 99}});
    if (!is_integer(dtype)) fills.push_back({dtype, Normal{7, 0, 2}});
  }
  warm(fills);
  for (const Fill& fill : fills) {
    SCOPED_TRACE(Problem(fill).json());
    const Matrix packed(fill.dtype, 1, 3, 7001);
    const Matrix padded(fill.dtype, 1, 3, 7001, {.pitch = 7008, .offset = 1});
    for (const Matrix* matrix : {&packed, &padded}) {
      verify::Graph([&] {
        runtime_.fill(matrix->tensor(), fill.pattern, stream(), {.sm_budget = 2});
      }).replay();
      EXPECT_TRUE(matrix->guards_are_intact());
    }
    EXPECT_EQ(verify::check_fill(packed.tensor(), fill.pattern), std::nullopt);
    EXPECT_TRUE(verify::download(packed.tensor()) == verify::download(padded.tensor()));
  }
}

TEST_F(Fills, MemcheckAnIndexIsRowMajorInAnyView) {
  const Buffer data(4 * 48 * 32);
  const Tensor backwards(data.data() + 4 * 47, DType::i32, {48, 32}, {-1, 48});
  runtime_.fill(backwards, Cyclic{1000}, stream());
  const auto values = data.download<int>();
  for (int i = 0; i < 48 * 32; ++i) ASSERT_EQ(values[47 - i / 32 + i % 32 * 48], i % 1000);
}

TEST_F(Fills, ANormalPatternHasItsTails) {
  constexpr int64_t kCount = 1 << 22;
  const Buffer data(4 * kCount);
  runtime_.fill(Tensor(data.data(), DType::f32, {kCount}), Normal{3, 10, 0.5}, stream());
  const auto values = data.download<float>();
  for (const double deviations : {-4.0, -2.0, 0.0, 1.0, 3.0}) {
    const double share = std::erfc(-deviations / std::sqrt(2)) / 2;
    const auto below =
        std::ranges::count_if(values, [&](float value) { return value < 10 + deviations / 2; });
    EXPECT_NEAR(double(below), share * kCount, 5 * std::sqrt(share * (1 - share) * kCount))
        << deviations;
  }
}

}  // namespace
}  // namespace tilejit
