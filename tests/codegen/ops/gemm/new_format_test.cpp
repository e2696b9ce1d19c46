// A format that the table lacks, to show that one row is all that layouts, checks and trials need.

#include <bit>

#include "codegen/ops/gemm/pipeline/stage.hpp"
#include "codegen/ops/gemm/problem/checks.hpp"
#include "codegen/ops/gemm/problem/trial.hpp"
#include "codegen/ops/gemm/select/catalog.hpp"
#include "tests/refusal.hpp"

namespace tilejit::gemm {
namespace {

/// 4-bit integers, with an f16 scale and a 4-bit zero point for each 128 of a row.
constexpr NumberType kU4 = {"u4", 4, 0, DType::u8};
constexpr Format kInt4 = {Format::weights, kU4, kF16, {1, 128}, kU4};

Variant with_int4(const Gemm& problem) {
  Variant variant = variant_of(problem);
  variant.b = kInt4;
  return variant;
}

class NewFormat : public testing::Test {
 protected:
  /// Checks a call of the trial's operands, with the one of this name replaced.
  auto checking(std::string_view changed = "", DType dtype = {}, const Coord& extents = {}) const {
    return [=, this] {
      std::vector<Operand> operands;
      for (const TrialOperand& operand : trial_) {
        const void* address = std::bit_cast<void*>((operands.size() + 1) << 41);
        const Tensor& usual = operand.tensor;
        operands.push_back({operand.name, operand.name == changed
                                              ? Tensor(address, dtype, extents)
                                              : Tensor(address, usual.dtype(), usual.extents())});
      }
      return check_call(table_, {"gemm", operands});
    };
  }

  Gemm problem_ = {.n = 96, .k = 1024, .epilogue = "silu(gate) * up"};
  OperandTable table_{problem_, with_int4(problem_)};
  std::vector<TrialOperand> trial_ = trial_operands(table_, 1, 7);
};

TEST_F(NewFormat, HasItsOperands) {
  std::vector<std::string> lines;
  lines.reserve(trial_.size());
  for (const TrialOperand& operand : trial_) {
    lines.push_back(fmt::format("{} {} {}", operand.name, name_of(operand.tensor.dtype()),
                                to_string(Coord(operand.tensor.extents()))));
  }
  EXPECT_THAT(lines, testing::ElementsAre("a bf16 (1,7,1024)", "b u8 (1,96,512)",
                                          "b_scales f16 (1,96,8)", "b_zero_points u8 (1,96,4)",
                                          "b_up u8 (1,96,512)", "b_up_scales f16 (1,96,8)",
                                          "b_up_zero_points u8 (1,96,4)", "out bf16 (1,7,96)"));
}

TEST_F(NewFormat, HasItsCallsChecked) {
  EXPECT_EQ(checking()(), 7);
  EXPECT_EQ(checking("b", DType::u8, {96, 512})(), 7);
  EXPECT_THAT(checking("b", DType::u8, {96, 1024}),
              is_refused("b is [96, 1024]", "[N, ⌈K/2⌉] = [96, 512]"));
  EXPECT_THAT(checking("b", DType::bf16, {96, 512}), is_refused("b is bf16", "u8"));
  EXPECT_THAT(checking("b_scales", DType::f32, {96, 8}), is_refused("b_scales is f32", "f16"));
  EXPECT_THAT(checking("b_up_scales", DType::f16, {8, 96}),
              is_refused("b_up_scales", "[N, ⌈K/128⌉] = [96, 8]"));
  EXPECT_THAT(checking("b_zero_points", DType::u8, {96, 8}),
              is_refused("b_zero_points", "= [96, 4]"));
}

TEST_F(NewFormat, IsLaidOutInAStage) {
  const StageLayout stage({"any", 16, 64, 256}, with_int4(problem_));
  EXPECT_EQ(stage.b.extents(), MatrixCoord(64, 128));
  EXPECT_EQ(stage.b_offset(), 16 * 256 * 2);
  EXPECT_EQ(stage.tile_bytes(), 16 * 256 * 2 + 2 * 64 * 256 / 2);
  EXPECT_FALSE(stage.a_scales);
  EXPECT_EQ(stage.scale_bytes(), 2 * 2 * 64 * 2 + 2 * 2 * 64 / 2);

  SourceWriter out;
  emit_stage(out, stage);
  EXPECT_THAT(std::move(out).finish(),
              testing::AllOf(testing::HasSubstr("f16 b[2][2][64];"),
                             testing::HasSubstr("u8 b_zero_points[2][2][32];")));
}

TEST_F(NewFormat, IsRefusedUntilAPipelineTakesIt) {
  EXPECT_THAT([&] { catalog(with_int4(problem_), kDefaultTarget); },
              is_refused("no kernel", "bf16 by u4"));
}

}  // namespace
}  // namespace tilejit::gemm
