// Operands that are copied into the workspace before a GEMM, with no memory behind the addresses.

#include <bit>

#include "codegen/ops/gemm/op.hpp"
#include "templates/conform/params.cuh"
#include "templates/gemm/params.cuh"
#include "tests/refusal.hpp"

namespace tilejit {
namespace {

using enum DType;

void* place(int64_t index, int offset = 0) { return std::bit_cast<void*>((index << 41) + offset); }

class Conforming : public testing::Test {
 protected:
  struct Launched {
    std::vector<std::string> names;
    ConformParams copies{};
    GemmParams gemm{};
  };

  Launched launches(const Gemm& problem, const GemmArgs& args) {
    const auto op = make_op(problem);
    const auto operands = operands_of(args);
    const auto allocate = [&](int64_t bytes) {
      allocated_.push_back(bytes);
      return place(20 + std::ssize(allocated_));
    };
    const Call call = {
        "gemm", {operands.data(), operands.size()}, {.constant_weights = true}, allocate};
    const int64_t m = op->check(call);
    const auto set = op->kernels(kDefaultTarget);
    Launched launched;
    set->bind(call, [&](const Launch& launch) {
      EXPECT_THAT(set->needed_for({m, m}), testing::Contains(launch.kernel));
      for (const TensorMapSpec& map : launch.maps) EXPECT_TRUE(map.rank == 0 || !why_refused(map));
      const std::string& name = launched.names.emplace_back(set->emit(launch.kernel).name);
      const void* params = launch.arguments.back();
      if (name == "tilejit_conform") launched.copies = *static_cast<const ConformParams*>(params);
      if (name.starts_with("tilejit_gemm")) launched.gemm = *static_cast<const GemmParams*>(params);
    });
    return launched;
  }

  static GemmArgs fp8_call(int64_t k, DType scales = f32) {
    return {.a = Tensor(place(1), e4m3, {5, k}),
            .b = Tensor(place(2), e4m3, {64, k}),
            .out = Tensor(place(3), bf16, {5, 64}),
            .a_scales = Tensor(place(4), f32, {5}),
            .b_scales = Tensor(place(5), scales, {64})};
  }

  static Gemm fp8_problem(int64_t k) {
    return {.n = 64, .k = k, .dtype = e4m3, .scaling = Scaling::row};
  }

  std::vector<int64_t> allocated_;
};

TEST_F(Conforming, ACallThatSuitsTheKernelsGoesStraightThrough) {
  const Launched launched = launches(fp8_problem(3424), fp8_call(3424));
  EXPECT_EQ(launched.names.size(), 1);
  EXPECT_GT(launched.gemm.early_steps, 0);
  EXPECT_THAT(allocated_, testing::IsEmpty());
}

TEST_F(Conforming, SixteenBitScalesAreWidenedAndTheWeightsStayConstant) {
  const Launched launched = launches(fp8_problem(3424), fp8_call(3424, bf16));
  ASSERT_EQ(launched.copies.count, 1);
  EXPECT_EQ(launched.copies.jobs[0].kind, ConformJob::Kind::bf16_to_f32);
  EXPECT_EQ(launched.gemm.b_scales[0].data, launched.copies.jobs[0].to);
  EXPECT_GT(launched.gemm.early_steps, 0);
}

TEST_F(Conforming, UnalignedInputsArePaddedAndNotLoadedEarly) {
  const Launched launched = launches(fp8_problem(3420), fp8_call(3420));
  ASSERT_EQ(launched.copies.count, 2);
  EXPECT_EQ(launched.copies.jobs[1].kind, ConformJob::Kind::bytes);
  EXPECT_EQ(launched.gemm.b[0].data, launched.copies.jobs[1].to);
  EXPECT_EQ(launched.gemm.b[0].pitch, 3456);
  EXPECT_EQ(launched.gemm.early_steps, 0);
  EXPECT_THAT(allocated_, testing::ElementsAre(17408 + 64 * 3456));
}

TEST_F(Conforming, SixteenBitInputsAreCopiedIfThereIsRoom) {
  const Gemm problem = {.n = 64, .k = 101};
  const auto copies_for = [&](int64_t m, const Tensor& workspace) {
    return launches(problem, {.a = Tensor(place(1), bf16, {m, 101}),
                              .b = Tensor(place(2), bf16, {64, 101}),
                              .out = Tensor(place(3), bf16, {m, 64}),
                              .workspace = workspace})
        .copies.count;
  };
  EXPECT_EQ(copies_for(2, {}), 2);
  EXPECT_EQ(copies_for(33, Tensor(place(4), u8, {1 << 20})), 2);
  EXPECT_EQ(copies_for(33, Tensor(place(4), u8, {1 << 10})), 0);
  const GemmArgs shifted = {.a = Tensor(place(1, 2), bf16, {1, 128}),
                            .b = Tensor(place(2), bf16, {64, 128}),
                            .out = Tensor(place(3), bf16, {1, 64})};
  EXPECT_EQ(launches({.n = 64, .k = 128}, shifted).copies.count, 1);
}

TEST_F(Conforming, CopiesAndTheOpsOwnScratchShareAWorkspaceOrThePool) {
  const Gemm problem = {.n = 64, .k = 128, .out_dtype = e4m3};
  GemmArgs args = {.a = Tensor(place(1, 2), bf16, {4, 128}),
                   .b = Tensor(place(2), bf16, {64, 128}),
                   .out = Tensor(place(3), e4m3, {4, 64}),
                   .out_scales = Tensor(place(4), f32, {4, 1})};
  EXPECT_EQ(launches(problem, args).names.size(), 3);
  EXPECT_THAT(allocated_, testing::ElementsAre(1024, 1024));

  args.workspace = Tensor(place(9), u8, {2048});
  const Launched launched = launches(problem, args);
  EXPECT_EQ(launched.gemm.a.data, place(9));
  EXPECT_EQ(launched.gemm.out.data, place(9, 1024));
  args.workspace = Tensor(place(9), u8, {2047});
  EXPECT_THAT([&] { launches(problem, args); }, is_refused("workspace has 2047", "2048"));
}

TEST_F(Conforming, AnOperandThatIsCopiedIsStillChecked) {
  const auto calling = [&](Tensor GemmArgs::* member, const Tensor& tensor) {
    GemmArgs args = fp8_call(3420, f16);
    args.*member = tensor;
    return [=, this] { launches(fp8_problem(3420), args); };
  };
  EXPECT_THAT(calling(&GemmArgs::b_scales, Tensor(place(5), f16, {63})),
              is_refused("b_scales is [63]"));
  EXPECT_THAT(calling(&GemmArgs::b_scales, Tensor(nullptr, f16, {64})),
              is_refused("b_scales is null"));
  EXPECT_THAT(calling(&GemmArgs::b_scales, Tensor(place(5), f64, {64})),
              is_refused("b_scales is f64"));
  EXPECT_THAT(calling(&GemmArgs::out, Tensor(place(1), bf16, {5, 64})),
              is_refused("out overlaps a"));
}

}  // namespace
}  // namespace tilejit
