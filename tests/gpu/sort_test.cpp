#include "tests/gpu/gpu_test.hpp"
#include "tests/seeded.hpp"
#include "verify/copy_check.hpp"
#include "verify/primitives.hpp"

namespace tilejit {
namespace {

using enum DType;

class Sorts : public GpuTest {
 protected:
  static Tensor array_in(const Matrix& matrix) {
    return {matrix.tensor().data(), matrix.tensor().dtype(), {matrix.tensor().extents()[2]}};
  }

  /// Any bits, with NaNs among them; or few values, with some past max_key.
  static Uniform key_bits(const Sort& problem, uint64_t seed, Seeded& random) {
    if (problem.max_key) return {seed, 0, *problem.max_key + 2};
    return random.between(0, 3) == 0 ? Uniform{seed, 0, 1} : Uniform{seed};
  }

  /// Each under graph replay, half of them with a dirty workspace and half with the stream's pool.
  void check_seeded(std::initializer_list<Sort> problems, int count, int64_t longest) {
    warm(problems);
    Seeded random(count);
    for (int i = 0; i < count && !HasFailure(); ++i) {
      const Sort& problem = problems.begin()[i % problems.size()];
      const int64_t length = i < std::ssize(problems)       ? longest - i
                             : i < 2 * std::ssize(problems) ? i % 2
                                                            : random.size(longest / 2);
      SCOPED_TRACE(fmt::format("{}, {} keys, case {}", Problem(problem).json(), length, i));
      const DType value_dtype = problem.value_dtype.value_or(u8);
      const auto array = [&](DType dtype, int64_t size) {
        return Matrix(dtype, 1, 1, size, {.offset = random.pick({0, 1})});
      };
      const std::array arrays = {
          array(problem.dtype, length), array(problem.dtype, length), array(value_dtype, length),
          array(value_dtype, length),
          array(random.pick({i32, i64}),
                int64_t(std::min<uint64_t>(problem.max_key.value_or(0), 1 << 20)) + 2)};
      SortArgs args = {.keys = array_in(arrays[0])};
      verify::fill(Tensor(args.keys.data(), bits_of(problem.dtype), {length}),
                   key_bits(problem, i, random));
      if (!problem.value_dtype || random.between(0, 3) > 0) args.out_keys = array_in(arrays[1]);
      if (problem.value_dtype) args.out_values = array_in(arrays[3]);
      if (problem.value_dtype && (value_dtype != i64 && value_dtype != i32))
        verify::fill(args.values = array_in(arrays[2]), Uniform{9});
      if (problem.max_key.value_or(1 << 20) < 1 << 20) args.starts = array_in(arrays[4]);

      const auto plan = runtime_.plan(problem);
      const Buffer workspace(plan.workspace_bytes(args));
      verify::fill_random_bits(workspace, u8);
      if (random.between(0, 1) == 0)
        args.workspace = Tensor(workspace.data(), u8, {int64_t(workspace.size())});
      const LaunchOptions options = {.sm_budget = random.pick({0, 0, 5})};
      const verify::Graph graph([&] { plan.run(args, stream(), options); });
      graph.replay();
      graph.replay();
      EXPECT_EQ(verify::check_sort(problem, args), std::nullopt);
      for (const int output : {1, 3, 4}) EXPECT_TRUE(arrays[output].guards_are_intact());
    }
  }
};

TEST_F(Sorts, SeededArraysOfEveryKind) {
  check_seeded({{u32, u32},
                {i32, i64, true},
                {f32, i32},
                {f64},
                {bf16, u16, true},
                {i8, f32},
                {u64, complex_f64},
                {i64, u8},
                {i32, i32, false, 255},
                {u16, i32, true, 59},
                {u32, u32, true, 70000},
                {u64, std::nullopt, false, 1L << 40},
                {u8, u8, false, 0}},
               130, 300001);
}

TEST_F(Sorts, TheLargestTiles) { check_seeded({{u16, i32}, {u64, u8, true}}, 2, 4400000); }

TEST_F(Sorts, MemcheckSeededArrays) {
  check_seeded({{u32, u32, false, 300}, {u8, i32, true, 9}}, 10, 280001);
}

TEST_F(Sorts, ZerosAndNansFollowTheirSigns) {
  const std::vector<float> keys = {NAN, 0.0F, -INFINITY, 1, -0.0F, -NAN, INFINITY, -1, 0.0F};
  const Buffer data(4 * keys.size());
  const Buffer order(data.size());
  data.upload(keys);
  runtime_.sort(
      {f32, i32},
      {.keys = Tensor(data.data(), f32, {9}), .out_values = Tensor(order.data(), i32, {9})},
      stream());
  EXPECT_THAT(order.download<int>(), testing::ElementsAre(5, 2, 7, 4, 1, 8, 3, 6, 0));
}

}  // namespace
}  // namespace tilejit
