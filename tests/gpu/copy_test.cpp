#include <numeric>

#include "codegen/base/views.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "tests/seeded.hpp"
#include "verify/copy_check.hpp"
#include "verify/trials.hpp"

namespace tilejit {
namespace {

constexpr unsigned char kPoison = 0xa5;

/// A tensor of these extents in a buffer of its own, with its dimensions in a random order, and at
/// random with gaps, steps, reversals and an offset.
std::pair<Buffer, Tensor> scattered(Seeded& random, DType dtype,
                                    const std::vector<int64_t>& extents) {
  std::vector<size_t> order(extents.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (size_t i = 1; i < order.size(); ++i) {
    if (random.between(0, 1) == 0) std::swap(order[i], order[random.between(0, int64_t(i))]);
  }
  const bool is_tidy = random.between(0, 1) == 0;
  std::vector<int64_t> strides(extents.size());
  int64_t first = is_tidy ? 0 : random.between(0, 3);
  int64_t span = is_tidy ? 1 : random.pick({1, 1, 1, 2});
  for (const size_t i : order) {
    strides[i] = !is_tidy && random.between(0, 7) == 0 ? -span : span;
    if (strides[i] < 0) first += (extents[i] - 1) * span;
    span *= extents[i];
    span = is_tidy && span >= 16 ? round_up(span, 16) : span + random.pick({0, 0, 0, 1});
  }
  const Buffer buffer((span + 4) * size_of(dtype));
  return {buffer, Tensor(buffer.data() + first * size_of(dtype), dtype, extents, strides)};
}

class Copies : public GpuTest {
 protected:
  void check_seeded(int count, std::initializer_list<Copy> problems) {
    warm(problems);
    Seeded random(count);
    for (int i = 0; i < count && !HasFailure(); ++i) {
      const Copy problem = random.pick(problems);
      std::vector<int64_t> extents(random.pick({0, 1, 2, 2, 2, 3, 3, 4, 8}));
      for (int64_t& extent : extents) {
        extent = extents.size() > 3
                     ? random.between(1, 4)
                     : random.size(extents.size() == 3 ? 4 : 25) * random.pick({1, 16, 16, 15});
      }
      std::vector<int64_t> narrower = extents;
      for (int64_t& extent : narrower) extent = random.between(0, 11) == 0 ? 1 : extent;
      const auto [from, src] = scattered(random, problem.dtype, narrower);
      const auto [to, dst] = scattered(random, problem.out_dtype.value_or(problem.dtype), extents);
      SCOPED_TRACE(Problem(problem).json() + describe(src) + " to " + describe(dst));
      verify::fill_random_bits(from, problem.dtype);
      to.set(kPoison);
      runtime_.copy(src, dst, stream(), {.sm_budget = random.pick({0, 0, 3})});
      EXPECT_EQ(verify::check_copy({src, dst}, from, to), std::nullopt);

      // With the elements poisoned again, nothing else may have changed.
      const Buffer poison(16);
      poison.set(kPoison);
      const auto changed = [&whole = to] {
        return whole.size() - std::ranges::count(whole.download<unsigned char>(), kPoison);
      };
      EXPECT_LE(changed(), element_count(dst) * size_of(dst.dtype()));
      runtime_.copy(Tensor(poison.data(), dst.dtype(), {}), dst, stream());
      EXPECT_EQ(changed(), 0);
    }
  }
};

TEST_F(Copies, SeededLayoutsOfEachSize) {
  check_seeded(400, {{DType::u8}, {DType::bf16}, {DType::f32}, {DType::f64}, {DType::complex_f64}});
}

TEST_F(Copies, SeededLayoutsWithConversion) {
  check_seeded(120, {{DType::f32, DType::bf16},
                     {DType::e4m3, DType::f32},
                     {DType::f16, DType::e5m2},
                     {DType::i64, DType::i8}});
}

TEST_F(Copies, MemcheckSeededLayouts) {
  check_seeded(40, {{DType::u8}, {DType::f32, DType::bf16}});
}

TEST_F(Copies, ConversionsRoundAndSaturateAsDocumented) {
  using enum DType;
  const std::vector<Copy> problems = {
      {bf16, f16},       {bf16, e4m3}, {bf16, e5m2},        {f16, bf16},
      {f16, e4m3},       {f16, i8},    {f16, boolean},      {f32, f16},
      {f32, i32},        {f32, u64},   {f32, i128},         {f64, bf16},
      {f64, f16},        {f64, e4m3},  {f64, e5m2},         {f64, f32},
      {e4m3, bf16},      {e5m2, f64},  {i16, e4m3},         {i32, bf16},
      {u32, f16},        {i64, f32},   {boolean, f16},      {i32, boolean},
      {character, u128}, {i128, u8},   {f32, complex_bf16}, {complex_f32, complex_f16}};
  warm(problems);
  constexpr int64_t kCount = 1 << 16;
  for (const Copy& problem : problems) {
    const Buffer from(kCount * size_of(problem.dtype));
    const Buffer to(kCount * size_of(problem.out_dtype.value_or(f32)));
    verify::fill_random_bits(from, problem.dtype);
    if (problem.dtype == f64) {
      // Ties of every narrow format, and the doubles next to them, which rounding twice gets wrong.
      std::vector<double> ties(kCount);
      for (int i = 0; i < kCount; ++i)
        ties[i] = std::ldexp(i / 3 % 4096 + 4096, i / 97 % 48 - 40) * (1 + (i % 3 - 1) * 0x1p-50);
      from.upload(ties);
    }
    const CopyArgs args = {Tensor(from.data(), problem.dtype, {kCount}),
                           Tensor(to.data(), problem.out_dtype.value_or(f32), {kCount})};
    runtime_.copy(args.src, args.dst, stream());
    EXPECT_EQ(verify::check_copy(args, from, to), std::nullopt) << Problem(problem).json();
  }
}

TEST_F(Copies, OffsetsPastTwoToThe32AndNoNewKernelForANewShape) {
  runtime_.plan(Copy{DType::u8}).prepare();
  const Counters before = runtime_.counters();
  for (const auto& order : {Coord{0, 1}, {1, 0}}) {
    const auto data = verify::copy_trial({DType::u8}, {65552, 65552}, order);
    EXPECT_EQ(
        data.check([&](const CopyArgs& args) { runtime_.copy(args.src, args.dst, stream()); }),
        std::nullopt);
  }
  EXPECT_EQ(runtime_.counters().loads, before.loads);
}

}  // namespace
}  // namespace tilejit
