#include "tests/gpu/layer_test.hpp"
#include "verify/primitives.hpp"

namespace tilejit {
namespace {

using enum DType;

NormArgs seeded_args(const Norm& problem, int64_t n, Arena& made, Seeded& random) {
  const int64_t m = random.size(std::min<int64_t>(300, 70000 / n));
  const auto matrix = [&](DType dtype) {
    return made.matrix(dtype, m, n, random.pick({0, 0, 1, 16}), random.pick({0, 0, 1}));
  };
  const Normal pattern = {uint64_t(n), random.pick({0.0, 0.5}), random.pick({0.01, 1.0, 90.0})};
  NormArgs args = {.in = Arena::filled(matrix(problem.dtype), pattern),
                   .out = matrix(problem.scaling ? e4m3 : problem.dtype),
                   .epsilon = random.pick({1e-6, 1e-2})};
  if (!problem.scaling && random.between(0, 3) == 0) args.out = args.in;
  if (random.between(0, 3) > 0) args.weight = made.vector(problem.dtype, n, Normal{1});
  if (random.between(0, 2) == 0) args.bias = made.vector(problem.dtype, n, Normal{2});
  if (random.between(0, 1) == 0) args.residual = Arena::filled(matrix(problem.dtype), Normal{3});
  if (args.residual.data() != nullptr && random.between(0, 1) == 0)
    args.residual_out = matrix(problem.dtype);
  if (problem.scaling)
    args.scales = made.matrix(f32, m, problem.scaling == Scaling::row ? 1 : ceil_div(n, 128));
  return args;
}

class Normalising : public GpuTest {
 protected:
  /// Each problem at each number of columns, with seeded operands and placements.
  void check_seeded(std::initializer_list<Norm> problems, std::initializer_list<int64_t> widths) {
    warm(problems);
    Seeded random(widths.size());
    for (const Norm& problem : problems) {
      for (const int64_t n : widths) {
        Arena made;
        const NormArgs args = seeded_args(problem, n, made, random);
        SCOPED_TRACE(fmt::format("{}: {}", Problem(problem).json(), describe(args.in)));
        const auto call = [&] { runtime_.plan(problem).run(args, stream(), any_options(random)); };
        ASSERT_EQ(verify::check_norm(problem, args, call), std::nullopt);
        ASSERT_TRUE(made.guards_are_intact());
      }
    }
  }
};

TEST_F(Normalising, SeededRowsOfEveryKind) {
  check_seeded({{bf16},
                {f16},
                {bf16, Norm::Kind::gemma},
                {bf16, Norm::Kind::layer},
                {f16, Norm::Kind::layer, Scaling::row},
                {bf16, Norm::Kind::rms, Scaling::row, ScaleFormat::ue8m0},
                {bf16, Norm::Kind::rms, Scaling::block}},
               {7, 64, 128, 129, 512, 576, 1024, 1025, 2880, 4096, 7168, 16385, 24576});
}

TEST_F(Normalising, MemcheckRaggedRows) {
  check_seeded({{bf16, Norm::Kind::layer}, {bf16, Norm::Kind::rms, Scaling::block}},
               {7, 520, 2049});
}

TEST_F(Normalising, ARowHasTheSameBitsAloneAndInABatch) {
  for (const int64_t n : {128, 576, 4096}) {
    const Matrix in(bf16, 1, 301, n);
    const Matrix together(bf16, 1, 301, n);
    const Matrix alone(bf16, 1, 301, n, {.pitch = n + 1});
    verify::fill(in.tensor(), Normal{1});
    runtime_.plan(Norm{}).run({in.tensor(), together.tensor()}, stream());
    for (int row = 0; row < 301; ++row)
      runtime_.plan(Norm{}).run({rows_of(in.tensor(), row, 1), rows_of(alone.tensor(), row, 1)},
                                stream());
    EXPECT_TRUE(alone.bits() == together.bits()) << n;
  }
}

TEST_F(Normalising, AnE4m3OutputIsWhatQuantizeMakesOfTheResult) {
  for (const Scaling scaling : {Scaling::row, Scaling::block}) {
    Arena made;
    const int64_t groups = scaling == Scaling::row ? 1 : 23;
    const Tensor in = Arena::filled(made.matrix(bf16, 37, 2880), Normal{1});
    const Tensor wide = made.matrix(bf16, 37, 2880);
    const QuantizeArgs apart = {wide, made.matrix(e4m3, 37, 2880), made.matrix(f32, 37, groups)};
    const NormArgs fused = {
        .in = in, .out = made.matrix(e4m3, 37, 2880), .scales = made.matrix(f32, 37, groups)};
    runtime_.plan(Norm{}).run({in, wide}, stream());
    runtime_.quantize({bf16, scaling}, apart, stream());
    runtime_.plan(Norm{.scaling = scaling}).run(fused, stream());
    EXPECT_TRUE(verify::download(fused.out) == verify::download(apart.out));
    EXPECT_TRUE(verify::download(fused.scales) == verify::download(apart.scales));
  }
}

}  // namespace
}  // namespace tilejit
