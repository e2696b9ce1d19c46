// The reductions, arithmetic and fences of users' kernels.

#include <cmath>

#include "codegen/layout/access.hpp"
#include "tests/custom_kernels.hpp"
#include "tests/gpu/gpu_test.hpp"

namespace tilejit {
namespace {

class UsersHelpers : public GpuTest {
 protected:
  /// Runs a `tile_kernel`. What it does not write of `out` is NaN.
  std::vector<float> run(const Custom& kernel, const std::vector<float>& values, MatrixCoord in,
                         MatrixCoord out_size) const {
    const Buffer x(4 * values.size());
    x.upload(values);
    const Buffer out(4 * out_size.product());
    out.set(0xff);
    runtime_.plan(kernel).run({{"grid_x", 1},
                               {"x", Tensor(x.data(), DType::f32, in)},
                               {"out", Tensor(out.data(), DType::f32, out_size)}},
                              stream());
    return out.download<float>();
  }

  std::vector<float> reduce(const ReductionCase& sample, const std::vector<float>& values) const {
    return run(reductions(sample), values, matrix_extents(sample.tile),
               {sample.threads, 6 * sample.tile.slots()});
  }

  /// Sums of these are exact in f32, in any order.
  std::vector<float> integers(int64_t count, int low, int high) {
    std::vector<float> values(count);
    for (float& value : values) value = float(random_.between(low, high));
    return values;
  }

  Seeded random_{14};
};

/// The sum and the maximum of some numbers.
struct Totals {
  double sum = 0;
  double most = -HUGE_VAL;

  void add(double value) {
    sum += value;
    most = std::max(most, value);
  }
};

/// What `reductions` should write, found from the tile's coordinates alone.
std::vector<double> expected_reductions(const ReductionCase& sample,
                                        const std::vector<float>& values) {
  const Coord extents = sample.tile.extents();
  const int64_t width = extents[extents.rank() - 1];
  Totals all;
  std::vector<Totals> rows(values.size() / width);
  std::vector<Totals> columns(width);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    for (Totals* totals : {&all, &rows[i / width], &columns[i % width]}) totals->add(values[i]);
  }
  std::vector<double> expected;
  for (int thread = 0; thread < sample.threads; ++thread) {
    for (int slot = 0; slot < sample.tile.slots(); ++slot) {
      const Coord at = sample.tile.coordinate(thread % sample.tile.threads(), slot);
      int64_t index = 0;
      for (int i = 0; i < at.rank(); ++i) index = index * extents[i] + at[i];
      for (const Totals& totals : {all, rows[index / width], columns[index % width]})
        expected.insert(expected.end(), {totals.sum, totals.most});
    }
  }
  return expected;
}

TEST_F(UsersHelpers, MemcheckReductionsCountEachElementOnce) {
  for (const ReductionCase& sample : reduction_samples()) {
    SCOPED_TRACE(Problem(reductions(sample)).json());
    // All are negative, so neither a stray zero nor a second copy of an element goes unnoticed.
    const std::vector<float> values = integers(sample.tile.extents().product(), -2000, -1);
    const std::vector<float> results = reduce(sample, values);
    const std::vector<double> expected = expected_reductions(sample, values);
    ASSERT_EQ(results.size(), expected.size());
    for (size_t i = 0; i < results.size(); ++i) ASSERT_EQ(results[i], expected[i]) << i;
  }
}

TEST_F(UsersHelpers, ASumHasTheSameBitsInEveryThreadAndEveryRun) {
  for (const ReductionCase& sample : reduction_samples()) {
    std::vector<float> values = integers(sample.tile.extents().product(), -1000000, 1000000);
    for (float& value : values) value /= 777;
    const std::vector<float> first = reduce(sample, values);
    for (size_t i = 0; i < first.size(); i += 6) ASSERT_EQ(first[i], first[0]) << i;
    for (int again = 0; again < 10; ++again) ASSERT_TRUE(reduce(sample, values) == first);
  }
}

TEST_F(UsersHelpers, OtherTypesAndSlicesAreReduced) {
  const std::vector<float> values = integers(64 * 32, -120, -3);
  Totals all;
  Totals slice;
  for (int i = 0; i < 64 * 32; ++i) {
    all.add(values[i]);
    if (i / 32 % 16 >= 8 && i % 32 >= 16) slice.add(values[i]);
  }
  const auto sum = float(all.sum);
  const auto most = float(all.most);
  EXPECT_THAT(
      run(reductions_of_other_types(), values, {64, 32}, {1, 10}),
      testing::ElementsAre(sum, sum, sum, sum, most, most, most, most, float(slice.sum), 1));
}

/// The nearest number with this many significant bits, with a tie going to the even one.
double with_bits(double value, int bits) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits);
}

TEST_F(UsersHelpers, SixteenBitArithmeticIsRoundedOnce) {
  constexpr int kPairs = 4000;
  constexpr int kResults = 18;
  for (const auto& [type, bits] : {std::pair{"bf16", 8}, {"f16", 11}}) {
    // Magnitudes from 1/16 to 64 keep every result exact or within f16's normal range.
    std::vector<float> values(2 * kPairs);
    for (float& value : values) {
      value = float(with_bits(double(random_.size(1 << 10)) / 16 * random_.pick({-1.0, 1.0}) *
                                  (1 + double(random_.between(0, 999)) / 8000),
                              bits));
    }
    values[1] = values[0];
    const auto results = run(arithmetic_on(type), values, {kPairs, 2}, {kPairs, kResults});
    for (int pair = 0; pair < kPairs; ++pair) {
      const double a = values[2 * pair];
      const double b = values[2 * pair + 1];
      std::vector<double> expected;
      for (const double exact : {a + b, a - b, a * b, a / b, a + b, a - b, a * b, a / b, -a, 3 * a})
        expected.push_back(with_bits(exact, bits));
      expected.insert(expected.end(), {a * b, a + b});
      for (const bool holds : {(a < b), a <= b, (a > b), a >= b, a == b, a != b})
        expected.push_back(holds ? 1 : 0);
      for (int i = 0; i < kResults; ++i) {
        ASSERT_EQ(results[pair * kResults + i], expected[i])
            << type << " result " << i << " of " << a << " and " << b;
      }
    }
  }
}

TEST_F(UsersHelpers, AKernelsOwnHelpersKeepTheirResults) {
  EXPECT_THAT(run(own_helpers(), {0}, {1, 1}, {1, 3}), testing::ElementsAre(1, 2, 3));
}

TEST_F(UsersHelpers, TmaLoadsWhatOrdinaryStoresWrote) {
  if (!Gpu::get().target.has_tma()) GTEST_SKIP() << "no TMA";
  std::vector<float> values = integers(64 * 32, 1, 1000);
  const Buffer buffer(4 * values.size());
  buffer.upload(values);
  const Tensor x(buffer.data(), DType::f32, {64, 32});
  runtime_.plan(stores_then_tma()).run({{"grid_x", 1}, {"x", x}, {"same", x}}, stream());
  for (float& value : values) value += 50;
  EXPECT_EQ(buffer.download<float>(), values);
}

}  // namespace
}  // namespace tilejit
