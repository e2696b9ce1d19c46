// How the scales of FP8 inputs are read, with and without a stated scaling.

#include <bit>

#include "codegen/base/tunable.hpp"
#include "codegen/ops/gemm/problem/checks.hpp"
#include "codegen/ops/gemm/problem/infer.hpp"
#include "tests/codegen/ops/gemm/variants.hpp"
#include "tests/refusal.hpp"

namespace tilejit::gemm {
namespace {

struct Shapes {
  Coord a;
  Coord b;
  Coord a_scales;
  Coord b_scales;
  bool is_sorted = false;
  std::optional<Scaling> scaling = std::nullopt;
};

/// The scalings that serve, and then what the scales of a and of b vary with, by the first of them.
std::string reading_of(const Shapes& shapes) {
  int64_t count = 0;
  const auto made_up = [&](DType dtype, const Coord& extents) {
    return Tensor(std::bit_cast<void*>(++count << 41), dtype, extents);
  };
  GemmArgs args = {made_up(DType::e4m3, shapes.a), made_up(DType::e4m3, shapes.b), {}};
  const int64_t batch = shapes.is_sorted ? 1 : std::max(extent_at(args.a, 2), extent_at(args.b, 2));
  args.out = made_up(DType::bf16, {batch, extent_at(args.a, 1), extent_at(args.b, 1)});
  args.a_scales = made_up(DType::f32, shapes.a_scales);
  args.b_scales = made_up(DType::f32, shapes.b_scales);
  if (shapes.is_sorted) args.offsets = made_up(DType::i32, {shapes.b[0] + 1});
  args.scaling = shapes.scaling;

  Gemm problem = infer_problem(args);
  std::string names;
  std::string varying;
  for (const Scaling scaling : settle_scaling(args)) {
    problem.scaling = scaling;
    const OperandTable table(problem, variant_of(problem));
    const OperandList operands = operands_of(args);
    const Call call = {"gemm", {operands.data(), operands.size()}};
    check_call(table, call);
    const GemmParams params = Arguments(table, call).params;
    std::string own;
    for (const GemmTable& scales : {params.a_scales, params.b_scales[0]}) {
      own += fmt::format(" [{}{}{}]", scales.strides[0] != 0 ? "matrix" : "",
                         scales.strides[1] != 0 ? "+row" : "", scales.strides[2] != 0 ? "+k" : "");
    }
    EXPECT_TRUE(varying.empty() || own == varying) << name_of(scaling) << own << " but" << varying;
    varying = own;
    names += fmt::format("{}{}", names.empty() ? "" : ",", name_of(scaling));
  }
  return names + varying;
}

TEST(GemmScaling, AShapeWithOneReadingKeepsIt) {
  const auto of = [](const Coord& a, const Coord& b) {
    return reading_of({{7, 400}, {300, 400}, a, b});
  };
  EXPECT_EQ(of({7}, {300}), "row [+row] [+row]");
  EXPECT_EQ(of({7, 1}, {300, 1}), "row [+row] [+row]");
  EXPECT_EQ(of({1, 7}, {1, 300}), "row [+row] [+row]");
  EXPECT_EQ(of({7, 1}, {1, 1}), "row [+row] []");
  EXPECT_EQ(of({1}, {300}), "row [] [+row]");
  EXPECT_EQ(of({7, 4}, {3, 4}), "block [+row+k] [+row+k]");
  EXPECT_EQ(reading_of({{7, 128}, {300, 128}, {7, 1}, {3, 1}}), "block [+row] [+row]");
  EXPECT_EQ(reading_of({{7, 400}, {5, 300, 400}, {7, 1}, {5, 300}, true}),
            "row [+row] [matrix+row]");
  EXPECT_EQ(reading_of({{7, 400}, {5, 300, 400}, {7}, {5}, true}), "row [+row] [matrix]");
  EXPECT_EQ(reading_of({{3, 7, 400}, {3, 16, 400}, {3, 7}, {3}}), "row [matrix+row] [matrix]");
}

TEST(GemmScaling, ATieMeansEachMatrix) {
  EXPECT_EQ(reading_of({{2, 128}, {2, 2, 128}, {1}, {2}, true}), "tensor,row [] [matrix]");
  EXPECT_EQ(reading_of({{2, 2, 128}, {2, 16, 128}, {2}, {1}}), "tensor,row [matrix] []");
  EXPECT_EQ(reading_of({{5, 128}, {2, 2, 128}, {5}, {2}, true}), "row [+row] [matrix]");
  // A column has one reading, and so has a vector beside a matrix that the whole batch shares.
  EXPECT_EQ(reading_of({{2, 2, 256}, {2, 16, 256}, {2, 1}, {1}}), "row [+row] []");
  EXPECT_EQ(reading_of({{2, 128}, {2, 16, 128}, {2}, {1}}), "row [+row] []");
}

TEST(GemmScaling, ReadingsWithOneResultAllServe) {
  EXPECT_EQ(reading_of({{7, 400}, {300, 400}, {1}, {1}}), "tensor,row [] []");
  EXPECT_EQ(reading_of({{1, 400}, {300, 400}, {1, 1}, {1}}), "tensor,row [] []");
  EXPECT_EQ(reading_of({{7, 128}, {128, 128}, {7, 1}, {1, 1}}), "row,block [+row] []");
  EXPECT_EQ(reading_of({{1, 128}, {128, 128}, {1, 1}, {1, 1}}), "tensor,row,block [] []");
  EXPECT_EQ(reading_of({{7, 64}, {3, 128, 64}, {7, 1}, {3, 1, 1}, true}),
            "row,block [+row] [matrix]");
}

TEST(GemmScaling, AStatedScalingDecides) {
  EXPECT_EQ(reading_of({{2, 128}, {2, 2, 128}, {1}, {2}, true, Scaling::row}), "row [] [+row]");
  EXPECT_EQ(reading_of({{2, 128}, {2, 2, 128}, {1}, {2}, true, Scaling::tensor}),
            "tensor [] [matrix]");
  const auto reading = [](const Shapes& shapes) { return [=] { reading_of(shapes); }; };
  EXPECT_THAT(reading({{7, 400}, {300, 400}, {7}, {300}, false, Scaling::block}),
              is_refused("a_scales is [7]", "[7, 4]"));
  EXPECT_THAT(reading({{7, 400}, {300, 400}, {7, 4}, {3, 3}}),
              is_refused("b_scales is [3, 3]", "[3, 4]"));
  EXPECT_THAT(reading({{7, 400}, {300, 400}, {6}, {300}}),
              is_refused("a_scales is [6]", "[M] = [7]"));
  EXPECT_THAT([] { operands_of(GemmArgs{.a = {}, .b = {}, .out = {}, .scaling = Scaling::row}); },
              is_refused("states a scaling", "plan"));
}

TEST(GemmScaling, TheOrderOfAnEpiloguesOperandsChangesNeitherKernelNorRecord) {
  using enum EpilogueOperand::Kind;
  const auto facts_of = [](std::vector<EpilogueOperand> operands) {
    const Gemm problem = {
        .n = 64, .k = 64, .epilogue = "acc * s + bias + r", .operands = std::move(operands)};
    const auto set = make_op(problem)->kernels(kDefaultTarget);
    std::string facts = set->emit(0).text;
    set->visit_tunable({1, 1}, [&](Tunable& part, Range) { facts += to_text(part.identity()); });
    for (const OperandSpec& spec : OperandTable(problem, variant_of(problem)).specs)
      facts += fmt::format(" {}={}", spec.name, spec.index);
    return facts;
  };
  EXPECT_EQ(facts_of({{"r", matrix}, {"bias", row, DType::bf16}, {"s"}}),
            facts_of({{"s"}, {"bias", row}, {"r", matrix}}));
}

}  // namespace
}  // namespace tilejit::gemm
