// The GPU tests show that the kernels give these same bits.

#include <bit>
#include <cfloat>
#include <cmath>
#include <compare>
#include <cstring>
#include <set>

#include "templates/fill/random.cuh"
#include "tests/refusal.hpp"
#include "tilejit/fill.hpp"
#include "tilejit/sort.hpp"

namespace tilejit {
namespace {

constexpr int64_t kCount = 1 << 14;
constexpr double kSpread = 5 * 64;  // Five standard deviations of that many coin tosses.

template <class T>
std::vector<T> filled(DType dtype, const Pattern& pattern, int64_t count = kCount) {
  std::vector<T> values(count * size_of(dtype) / sizeof(T));
  fill_on_host(Tensor(values.data(), dtype, {count}), pattern);
  return values;
}

// From kat_vectors in Random123, by D. E. Shaw Research.
TEST(Philox, GivesThePublishedAnswers) {
  const auto words = [](uint64_t low, uint64_t high, uint64_t key) {
    return std::bit_cast<std::array<uint32_t, 4>>(random_numbers::philox({low, high}, key));
  };
  using testing::ElementsAre;
  EXPECT_THAT(words(0, 0, 0), ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(words(UINT64_MAX, UINT64_MAX, UINT64_MAX),
              ElementsAre(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd));
  EXPECT_THAT(words(0x85a308d3243f6a88, 0x0370734413198a2e, 0x299f31d0a4093822),
              ElementsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

TEST(Fill, EveryBitOfAnIntegerIsRandom) {
  const Scalar nearly_all = Scalar::Integer{false, UINT64_MAX, UINT64_MAX - 1};
  for (const auto& [dtype, pattern] :
       std::vector<std::pair<DType, Uniform>>{{DType::i8, {}},
                                              {DType::character, {}},
                                              {DType::u16, {}},
                                              {DType::i32, {}},
                                              {DType::i64, {1, INT64_MIN, INT64_MAX}},
                                              {DType::u64, {1, 0, UINT64_MAX - 1}},
                                              {DType::i128, {}},
                                              {DType::u128, {1, 0, nearly_all}}}) {
    const auto bytes = filled<uint8_t>(dtype, pattern);
    for (int bit = 0; bit < 8 * size_of(dtype); ++bit) {
      int ones = 0;
      for (size_t at = bit / 8; at < bytes.size(); at += size_of(dtype))
        ones += bytes[at] >> bit % 8 & 1;
      ASSERT_NEAR(ones, kCount / 2.0, kSpread) << name_of(dtype) << " " << bit;
    }
  }
}

TEST(Fill, IntegersCoverBothEndsAndNoMore) {
  const auto distinct = [](const auto& values) { return std::set(values.begin(), values.end()); };
  EXPECT_THAT(distinct(filled<int8_t>(DType::i8, Uniform{1, -2, 1})),
              testing::ElementsAre(-2, -1, 0, 1));
  EXPECT_THAT(distinct(filled<int64_t>(DType::i64, Uniform{1, INT64_MAX - 1})),
              testing::ElementsAre(INT64_MAX - 1, INT64_MAX));
  EXPECT_THAT(distinct(filled<int32_t>(DType::i32, Uniform{1, 5, 5})), testing::ElementsAre(5));
  EXPECT_TRUE(distinct(filled<__int128_t>(DType::i128, Uniform{1, -1, 1})) ==
              std::set<__int128_t>({-1, 0, 1}));
  const auto bools = filled<uint8_t>(DType::boolean, Uniform{});
  EXPECT_THAT(distinct(bools), testing::ElementsAre(0, 1));
  EXPECT_NEAR(double(std::ranges::count(bools, 1)), kCount / 2.0, kSpread);
}

TEST(Fill, TheWidestRealRangeDoesNotOverflow) {
  const auto values = filled<double>(DType::f64, Uniform{1, -DBL_MAX, DBL_MAX});
  EXPECT_NEAR(
      double(std::ranges::count_if(values, [](double x) { return std::abs(x) < DBL_MAX / 2; })),
      kCount / 2.0, kSpread);
  EXPECT_THAT(filled<float>(DType::f32, Uniform{1, -FLT_MAX, FLT_MAX}),
              testing::Each(testing::Truly([](float x) { return std::abs(x) < FLT_MAX; })));
}

TEST(Fill, ComplexPartsAreIndependent) {
  const auto parts = filled<float>(DType::complex_f32, Uniform{1, -1, 1});
  int alike = 0;
  for (size_t i = 0; i < parts.size(); i += 2) alike += int((parts[i] < 0) == (parts[i + 1] < 0));
  EXPECT_NEAR(alike, kCount / 2.0, kSpread);
}

TEST(Fill, AValueDependsOnlyOnTheSeedAndTheIndex) {
  const auto longer = filled<uint16_t>(DType::bf16, Uniform{3}, 100);
  EXPECT_THAT(filled<uint16_t>(DType::bf16, Uniform{3}, 37),
              testing::ElementsAreArray(longer.data(), 37));
  EXPECT_NE(filled<uint16_t>(DType::bf16, Uniform{3 + (uint64_t{1} << 40)}, 100), longer);
}

TEST(Fill, CyclicIsExactPastTwoToThe24) {
  constexpr int kN = (1 << 24) + 2;
  const auto values = filled<int32_t>(DType::i32, Cyclic{kN}, kN + 2);
  EXPECT_THAT(std::vector(values.end() - 4, values.end()),
              testing::ElementsAre(kN - 2, kN - 1, 0, 1));
}

TEST(Fill, BadPatternsAreRefused) {
  const auto filling = [](DType dtype, const Pattern& pattern) {
    return [=] { filled<uint8_t>(dtype, pattern, 300); };
  };
  EXPECT_THAT(filling(DType::i32, Uniform{0, 1, -1}), is_refused("min is over max"));
  EXPECT_THAT(filling(DType::f32, Uniform{0, 2}), is_refused("min is over max"));
  EXPECT_THAT(filling(DType::u8, Uniform{0, -1}), is_refused("min is -1", "0 to 255"));
  EXPECT_THAT(filling(DType::f16, Uniform{0, 0, 1e6}), is_refused("max is 1000000", "65504"));
  EXPECT_THAT(filling(DType::f32, Uniform{0, NAN}), is_refused("min is nan"));
  EXPECT_THAT(filling(DType::i32, Cyclic{0}), is_refused("n is 0"));
  EXPECT_THAT(filling(DType::u8, Cyclic{257}), is_refused("256", "0 to 255"));
  EXPECT_THAT(filling(DType::f32, Normal{}), is_refused("normal"));
}

TEST(NumBits, CountsTheSignificantBits) {
  EXPECT_EQ(num_bits(0), 1);
  for (int bits = 1; bits <= 64; ++bits) {
    EXPECT_EQ(num_bits(uint64_t{1} << (bits - 1)), bits);
    EXPECT_EQ(num_bits(UINT64_MAX >> (64 - bits)), bits);
  }
}

}  // namespace
}  // namespace tilejit
