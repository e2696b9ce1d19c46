// GEMMs with packed weights, as far as they can be checked with no GPU.

#include <bit>
#include <random>

#include "codegen/ops/gemm/problem/trial.hpp"
#include "tests/codegen/ops/gemm/variants.hpp"
#include "tests/refusal.hpp"
#include "tilejit/pack.hpp"

namespace tilejit::gemm {
namespace {

void* address(size_t index) { return std::bit_cast<void*>((index + 1) << 41); }

TEST(PackedWeights, EveryLaunchIsLegalAndUsesAKernelThatWarmUpLists) {
  std::mt19937 random(1);
  for (Gemm problem : packed_problems()) {
    for (const Target& target : {kDefaultTarget, parse_target("l40s")}) {
      problem.n = 1 + int(random() % 20000);
      const auto op = make_op(problem);
      const auto set = op->kernels(target);
      const std::vector<int> warmed = set->needed_for({1, 600});
      for (int i = 0; i < 20; ++i) {
        const int64_t m = 1 + int(random() % (i % 2 == 0 ? 20 : 600));
        const auto trial = trial_operands(OperandTable(problem, variant_of(problem)), 1, m, 16);
        std::vector<Operand> operands;
        operands.reserve(trial.size());
        for (const auto& [name, role, tensor, values] : trial)
          operands.push_back({name, Tensor(address(operands.size()), tensor.dtype(),
                                           tensor.extents(), tensor.strides())});
        const int budget = i % 3 == 0 ? 1 + int(random() % 100) : target.sm_count;
        const Call call = {"gemm", operands, {.sm_budget = budget, .constant_weights = i % 4 == 0}};
        ASSERT_EQ(op->check(call), m);
        set->bind(call, [&](const Launch& launch) {
          EXPECT_THAT(warmed, testing::Contains(launch.kernel));
          EXPECT_LE(launch.blocks, budget);
          EXPECT_LE(launch.shared_bytes, target.shared_bytes());
          for (const TensorMapSpec& map : launch.maps)
            EXPECT_EQ(map.rank > 0 ? why_refused(map).value_or("") : "", "");
        });
      }
    }
  }
}

TEST(PackedWeights, BothLaunchesForAnFp8OutputKeepToTheProblemsBudget) {
  const Gemm problem = {
      .n = 1024, .k = 128, .out_dtype = DType::e4m3, .sm_budget = 6, .b_format = "mxfp4"};
  const std::vector<Operand> operands = {
      {"a", Tensor(address(0), DType::bf16, {512, 128})},
      {"b", Tensor(address(1), DType::u8, {packed_bytes("mxfp4", DType::bf16, 1024, 128)})},
      {"out", Tensor(address(2), DType::e4m3, {512, 1024})},
      {"out_scales", Tensor(address(3), DType::f32, {512, 8})},
      {"workspace", Tensor(address(4), DType::f32, {512 * 1024})}};
  std::vector<int> blocks;
  make_op(problem)->kernels(kDefaultTarget)->bind({"gemm", operands}, [&](const Launch& launch) {
    blocks.push_back(launch.blocks);
  });
  EXPECT_THAT(blocks, testing::ElementsAre(testing::Le(6), 6));
}

TEST(PackedWeights, FormatsThatDifferOnlyInWideScalesShareKernels) {
  const auto source = [](const char* format) {
    return make_op(Gemm{.n = 64, .k = 256, .b_format = format})
        ->kernels(kDefaultTarget)
        ->emit(0)
        .text;
  };
  EXPECT_EQ(source("int8_channel"), source("int8_g128"));
  EXPECT_EQ(source("e4m3_tensor"), source("e4m3_block"));
  EXPECT_NE(source("int8_g64"), source("int8_g128"));
}

TEST(PackedWeights, AProblemThatTheyCannotServeIsRefused) {
  const auto making = [](Gemm problem) {
    if (problem.b_format.empty()) problem.b_format = "int4_g128";
    return [=] { make_op(problem); };
  };
  EXPECT_THAT(making({.b_format = "int4"}), is_refused("b_format is \"int4\"", "int4_g128"));
  EXPECT_THAT(making({.k = 192}), is_refused("k is 192", "128"));
  EXPECT_THAT(making({.dtype = DType::e4m3}), is_refused("dtype is e4m3"));
  EXPECT_THAT(making({.a_major = Major::column}), is_refused("a is column-major"));
  EXPECT_THAT(making({.b_major = Major::column}), is_refused("b_major"));
  EXPECT_THAT(making({.out_dtype = DType::e4m3, .grouping = Grouping::sorted, .groups = 2}),
              is_refused("out is e4m3", "groups"));
}

TEST(PackedWeights, ABufferOfTheWrongSizeOrPlaceIsRefused) {
  const int64_t bytes = packed_bytes("mxfp4", DType::bf16, 32, 256);
  const auto checking = [](const Tensor& b, const char* more = nullptr) {
    return [=] {
      std::vector<Operand> operands = {{"a", Tensor(address(0), DType::bf16, {4, 256})},
                                       {"b", b},
                                       {"out", Tensor(address(1), DType::bf16, {4, 32})}};
      if (more != nullptr) operands.push_back({more, Tensor(address(3), DType::f32, {1})});
      return make_op(Gemm{.n = 32, .k = 256, .b_format = "mxfp4"})->check({"gemm", operands});
    };
  };
  const Tensor right(address(2), DType::u8, {bytes});
  EXPECT_EQ(checking(right)(), 4);
  EXPECT_THAT(checking(right, "b_scales"), is_refused("b_scales"));
  EXPECT_THAT(checking({address(2), DType::u8, {32, 128}}),
              is_refused("b is [32, 128]", std::to_string(bytes)));
  EXPECT_THAT(checking({address(2), DType::u8, {packed_bytes("mxfp4", DType::f16, 32, 256)}}),
              is_refused("b is ["));
  EXPECT_THAT(checking({address(2), DType::u8, {2, bytes}}), is_refused("b has a batch of 2"));
  EXPECT_THAT(checking({static_cast<char*>(address(2)) + 8, DType::u8, {bytes}}),
              is_refused("16 bytes"));
}

}  // namespace
}  // namespace tilejit::gemm
