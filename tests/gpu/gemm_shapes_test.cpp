// Shapes, strides and values, through the public API.

#include "codegen/ops/gemm/select/selector.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "tests/seeded.hpp"

namespace tilejit {
namespace {

using GemmShapes = GpuTest;

TEST_F(GemmShapes, TheCheckCatchesOneMissingProduct) {
  const GemmCase full({.n = 64, .k = 4096, .out_dtype = DType::f32}, 64);
  const auto without_last = [](const Tensor& t) {
    return Tensor(t.data(), t.dtype(), {64, 4095}, {t.strides()[1], 1});
  };
  EXPECT_FALSE(full.is_right()) << "poison passed";
  runtime_.gemm({without_last(full.a.tensor()), without_last(full.b.tensor()), full.out.tensor()},
                stream());
  EXPECT_FALSE(full.is_right());
  runtime_.gemm(full.args(), stream());
  EXPECT_TRUE(full.is_right());
}

TEST_F(GemmShapes, SmallIntegersAreExact) {
  // bf16 for 1, 2, 3, 4, 5, 6.
  const Buffer values(16);
  values.upload<uint16_t>({0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0});
  const Buffer out(4 * sizeof(float));
  const Tensor matrix(values.data(), DType::bf16, {2, 3});
  runtime_.gemm({matrix, matrix, Tensor(out.data(), DType::f32, {2, 2})}, stream());
  EXPECT_THAT(out.download<float>(), testing::ElementsAre(14, 32, 32, 77));
}

TEST_F(GemmShapes, SeededProblemsOfEveryVariant) {
  Seeded random(7);
  for (int i = 0; i < 48; ++i) {
    const DType dtype = (i & 1) != 0 ? DType::f16 : DType::bf16;
    const Gemm problem = {.n = random.size(3000),
                          .k = random.size(3000),
                          .dtype = dtype,
                          .out_dtype = (i & 2) != 0 ? DType::f32 : dtype,
                          .a_major = (i & 4) != 0 ? Major::column : Major::row,
                          .b_major = (i & 8) != 0 ? Major::column : Major::row};
    const int64_t m = random.size(1500);
    const GemmCase c(problem, m, random.size(4));
    runtime_.gemm(c.args(), stream());
    EXPECT_TRUE(c.is_right()) << Problem(problem, {m, m}).json();
  }
}

TEST_F(GemmShapes, OperandsThatTmaCannotAddress) {
  constexpr int64_t kN = 520;
  constexpr int64_t kK = 1000;
  const std::array<Placement, 3> awkward = {
      {{.offset = 1}, {.pitch = 1733}, {.major = Major::column, .pitch = 1733, .offset = 3}}};
  for (const int64_t m : {8, 200}) {
    const GemmCase aligned({.n = kN, .k = kK}, m);
    runtime_.gemm(aligned.args(), stream());
    ASSERT_TRUE(aligned.is_right());
    for (const Placement& placement : awkward) {
      for (int which = 0; which < (placement.major == Major::row ? 3 : 2); ++which) {
        const auto place = [&](int operand) { return operand == which ? placement : Placement{}; };
        const GemmCase c(Matrix(DType::bf16, 1, m, kK, place(0)),
                         Matrix(DType::bf16, 1, kN, kK, place(1)),
                         Matrix(DType::bf16, 1, m, kN, place(2)));
        for (const Tensor& workspace : {Tensor(), Tensor(nullptr, DType::u8, {0})}) {
          SCOPED_TRACE(fmt::format("m {}, operand {}, {} for a copy", m, which,
                                   workspace.rank() == 0 ? "room" : "no room"));
          GemmArgs args = c.args();
          args.workspace = workspace;
          c.out.poison();
          runtime_.gemm(args, stream());
          EXPECT_TRUE(c.is_right());
          EXPECT_TRUE(c.out.bits() == aligned.out.bits());
        }
      }
    }
  }
}

TEST_F(GemmShapes, BatchesWithGapsAndSharedOperands) {
  for (const int64_t m : {5, 150}) {
    for (const auto& [a_batch, b_batch, gap] :
         {std::tuple{7, 7, 64}, {7, 1, 0}, {1, 7, 0}, {7, 7, 3}}) {
      const GemmCase c(Matrix(DType::bf16, a_batch, m, 96, {.batch_gap = gap}),
                       Matrix(DType::bf16, b_batch, 200, 96, {.batch_gap = gap}),
                       Matrix(DType::bf16, 7, m, 200, {.batch_gap = gap}));
      runtime_.gemm(c.args(), stream());
      EXPECT_TRUE(c.is_right()) << m << " " << a_batch << " " << b_batch << " " << gap;
    }
  }
}

TEST_F(GemmShapes, HeadsInterleavedInEachRow) {
  // [tokens, heads, dim] seen as a batch of heads: the batch stride is less than the pitch.
  const Matrix q(DType::bf16, 1, 100, 4 * 64L);
  const Matrix out(DType::bf16, 1, 100, 4 * 104L);
  verify::fill(q.tensor(), Normal{1});
  const Tensor heads(q.tensor().data(), DType::bf16, {4, 100, 64}, {64, 256, 1});
  const GemmArgs args = {heads, heads,
                         Tensor(out.tensor().data(), DType::bf16, {4, 100, 100}, {104, 416, 1})};
  runtime_.gemm(args, stream());
  EXPECT_EQ(verify::check_gemm(args), std::nullopt);
  EXPECT_TRUE(out.guards_are_intact());
}

TEST_F(GemmShapes, EmptyProblemsSucceed) {
  const Matrix out(DType::bf16, 1, 70, 90, padded(70, 90));
  runtime_.gemm(
      {Tensor(nullptr, DType::bf16, {70, 0}), Tensor(nullptr, DType::bf16, {90, 0}), out.tensor()},
      stream());
  EXPECT_THAT(out.bits(), testing::Each(0));
  EXPECT_TRUE(out.guards_are_intact());
}

TEST_F(GemmShapes, OffsetsPastTwoToThe31) {
  // Row 150 of each operand starts past 2^31 elements. The three share one buffer, side by side.
  constexpr int64_t kRows = 150;
  constexpr int64_t kK = 72;
  const Buffer memory(2 * kRows * ((1 << 24) + 8));
  for (const int64_t pitch : {1 << 24, (1 << 24) + 1}) {
    for (const DType out_dtype : {DType::bf16, DType::f32}) {
      if (out_dtype == DType::f32 && pitch % 2 != 0) continue;
      memory.set(0xff);
      const GemmArgs args = {Tensor(memory.data(), DType::bf16, {kRows, kK}, {pitch, 1}),
                             Tensor(memory.data() + 256, DType::bf16, {kRows, kK}, {pitch, 1}),
                             Tensor(memory.data() + 512, out_dtype, {kRows, kRows},
                                    {2 * pitch / size_of(out_dtype), 1})};
      verify::fill(args.a, Normal{1});
      verify::fill(args.b, Normal{2});
      runtime_.gemm(args, stream());
      EXPECT_EQ(verify::check_gemm(args), std::nullopt) << pitch;
    }
  }
}

TEST_F(GemmShapes, NanInOneRowStaysThere) {
  for (const int64_t m : {7, 100}) {
    const GemmCase c({.n = 136, .k = 200}, m);
    runtime_.gemm(c.args(), stream());
    std::vector<uint32_t> expected = c.out.bits();
    const uint16_t nan = 0x7fc0;
    Buffer::copy(rows_of(c.a.tensor(), m - 1, 1).data(), &nan, sizeof(nan));
    runtime_.gemm(c.args(), stream());
    std::fill(expected.end() - 136, expected.end(), 0x7fff);
    EXPECT_TRUE(c.out.bits() == expected) << m;
  }
}

TEST_F(GemmShapes, ARowHasTheSameBitsAcrossEverySelectorBoundary) {
  constexpr int64_t kMost = 4200;
  for (const Gemm& problem : {Gemm{.n = 4096, .k = 1048, .out_dtype = DType::f32},
                              Gemm{.n = 1000, .k = 4096, .dtype = DType::f16}}) {
    const GemmCase c(problem, kMost);
    const Plan<GemmArgs> plan = runtime_.plan(problem);
    plan.prepare({1, kMost});
    // Each call takes the last m rows, so the last row's place in its tile changes too.
    const Tensor last = rows_of(c.out.tensor(), kMost - 1, 1);
    const auto last_row_at = [&](int64_t m, int sm_budget) {
      c.out.poison();
      plan.run({rows_of(c.a.tensor(), kMost - m, m), c.b.tensor(),
                rows_of(c.out.tensor(), kMost - m, m)},
               stream(), {.sm_budget = sm_budget});
      std::vector<unsigned char> bytes(problem.n * size_of(last.dtype()));
      Buffer::copy(bytes.data(), last.data(), bytes.size());
      return bytes;
    };
    const auto expected = last_row_at(kMost, 0);
    ASSERT_EQ(verify::check_gemm(c.args()), std::nullopt);

    const gemm::Selector selector(problem, {}, Gpu::get().target);
    const auto choice_at = [&](int64_t m) {
      const gemm::Choice choice =
          selector.select(selector.work(1, m), *selector.pipelines().front());
      return std::pair{choice.kernel, choice.schedule.cluster};
    };
    int boundaries = 0;
    for (int64_t m = 1; m < kMost; ++m) {
      if (choice_at(m) == choice_at(m + 1)) continue;
      ++boundaries;
      EXPECT_TRUE(last_row_at(m, 0) == expected) << m;
      EXPECT_TRUE(last_row_at(m + 1, 0) == expected) << m + 1;
      EXPECT_TRUE(last_row_at(m, 7) == expected) << m << " on 7 SMs";
    }
    EXPECT_GT(boundaries, 1);
  }
}

}  // namespace
}  // namespace tilejit
