// Ordinary tensors that the kernels cannot take as they are must give the bits of those they can.

#include <deque>

#include "codegen/base/views.hpp"
#include "tests/gpu/gemm_test.hpp"
#include "tests/seeded.hpp"
#include "verify/moe_data.hpp"

namespace tilejit::gemm {
namespace {

class OrdinaryTensors : public GemmCasesTest {
 protected:
  /// The same values in another dtype, packed or with gaps, and perhaps off alignment. The original
  /// gets the rounded values back, so that the two are equal.
  Tensor respelt(const Tensor& tensor, DType dtype, int64_t step = 1, int64_t offset = 0) {
    if (tensor.rank() == 0) return tensor;
    const Tensor packed(nullptr, dtype, tensor.extents());
    std::vector strides(packed.strides().begin(), packed.strides().end());
    for (int64_t& stride : strides) stride *= step;
    const Buffer& memory =
        memory_.emplace_back((element_count(tensor) * step + offset) * size_of(dtype));
    memory.set(0xff);
    const Tensor other(memory.data() + offset * size_of(dtype), dtype, tensor.extents(), strides);
    runtime_.copy(tensor, other, stream());
    runtime_.copy(other, tensor, stream());
    return other;
  }

  Tensor filled(DType dtype, const Coord& extents, const std::vector<float>& values) {
    const Buffer& floats = memory_.emplace_back(4 * extents.product());
    std::vector<float> all(extents.product());
    for (size_t i = 0; i < all.size(); ++i) all[i] = values[i % values.size()];
    floats.upload(all);
    return respelt(Tensor(floats.data(), DType::f32, extents), dtype);
  }

  std::vector<float> values_of(const Tensor& tensor) {
    respelt(tensor, DType::f32);
    return memory_.back().download<float>();
  }

  std::deque<Buffer> memory_;
};

TEST_F(OrdinaryTensors, ScalesGoToMatricesWhenTheShapeIsATie) {
  if (!Gpu::get().target.has_fp8()) GTEST_SKIP() << "no FP8";
  using enum DType;
  GemmArgs sorted = {.a = filled(e4m3, {2, 128}, {1}),
                     .b = filled(e4m3, {2, 2, 128}, {1}),
                     .out = filled(bf16, {2, 2}, {0}),
                     .a_scales = filled(f32, {1}, {1}),
                     .b_scales = filled(f32, {2}, {1, 2}),
                     .offsets = filled(i32, {3}, {0, 1, 2})};
  runtime_.gemm(sorted, stream());
  EXPECT_THAT(values_of(sorted.out), testing::ElementsAre(128, 128, 256, 256));
  sorted.scaling = Scaling::row;
  runtime_.gemm(sorted, stream());
  EXPECT_THAT(values_of(sorted.out), testing::ElementsAre(128, 256, 128, 256));
  sorted.scaling.reset();
  sorted.a_scales = filled(f32, {2, 1}, {1, 4});
  sorted.b_scales = filled(bf16, {2, 2}, {1, 2, 3, 5});
  runtime_.gemm(sorted, stream());
  EXPECT_THAT(values_of(sorted.out), testing::ElementsAre(128, 256, 1536, 2560));

  const GemmArgs batch = {.a = filled(e4m3, {2, 2, 128}, {1}),
                          .b = filled(e4m3, {2, 16, 128}, {1}),
                          .out = filled(bf16, {2, 2, 16}, {0}),
                          .a_scales = filled(f32, {2}, {1, 2}),
                          .b_scales = filled(f32, {1}, {1})};
  runtime_.gemm(batch, stream());
  std::vector<float> expected(64, 256);
  std::fill_n(expected.begin(), 32, 128);
  EXPECT_EQ(values_of(batch.out), expected);
}

TEST_F(OrdinaryTensors, MemcheckSeededGemmsHaveTheSameBits) {
  Seeded random(4);
  const std::vector<Case> cases = {
      {"n=300 k=3420 dtype=e4m3 scaling=block", 33},
      {"n=72 k=131 dtype=e4m3 scaling=row epilogue=silu(gate)*up",
       9,
       {.batch = 3, .fit = Fit::padded}},
      {"n=130 k=260 dtype=e5m2 grouping=sorted groups=5", 70},
      {"n=256 k=250 dtype=e4m3 scaling=block out_dtype=e4m3 scale_fmt=ue8m0", 20},
      {"n=256 k=100 b_major=column out_dtype=e4m3 scale_fmt=ue8m0", 200},
      {"n=131 k=203 epilogue=silu(gate)*up", 70},
      {"n=64 k=64 grouping=masked groups=3", 10}};
  warm_cases(cases);
  for (const Case& stated : runnable(cases)) {
    const CaseData data(stated);
    GemmArgs ordinary = data.args();
    for (Tensor* scales : {&ordinary.a_scales, &ordinary.b_scales, &ordinary.b_up_scales})
      *scales = respelt(*scales, random.pick({DType::bf16, DType::f16}), random.pick({1, 2}));
    for (Tensor* routing : {&ordinary.offsets, &ordinary.counts})
      *routing = respelt(*routing, random.pick({DType::i32, DType::i64}), 2);
    for (Tensor* input : {&ordinary.a, &ordinary.b, &ordinary.b_up}) {
      const bool is_column = input == &ordinary.b && data.problem().b_major == Major::column;
      *input = is_column ? respelt(input->transposed(), input->dtype(), 1, 1).transposed()
                         : respelt(*input, input->dtype(), 1, random.pick({0, 0, 1}));
    }
    ASSERT_TRUE(is_right(data));
    const CaseData::Bits bits = data.bits();
    const auto plan = runtime_.plan(data.problem());
    const Buffer workspace(plan.workspace_bytes(ordinary));
    for (const bool has_workspace : {false, true}) {
      if (has_workspace)
        ordinary.workspace = Tensor(workspace.data(), DType::u8, {int64_t(workspace.size())});
      EXPECT_TRUE(data.is_right_after(
          [&](const GemmArgs&) { plan.run(ordinary, stream(), {.constant_weights = true}); },
          "ordinary"));
      EXPECT_TRUE(data.starts_like(bits, "ordinary"));
    }
  }
}

TEST_F(OrdinaryTensors, AnMoeLayerHasTheSameBits) {
  for (const DType weights : {DType::bf16, DType::e4m3}) {
    if (weights == DType::e4m3 && !Gpu::get().target.has_fp8()) continue;
    const Moe layer = {
        .hidden = 268, .intermediate = 140, .experts = 6, .top_k = 2, .weight_dtype = weights};
    const verify::MoeData data(layer, 19, {.fit = Fit::padded}, DType::i64, 1);
    const MoeArgs native = data.args();
    verify::fill(native.tokens, Normal{1});
    MoeArgs ordinary = native;
    ordinary.expert_ids =
        respelt(native.expert_ids, weights == DType::bf16 ? DType::i64 : DType::i32, 3);
    ordinary.router_weights = respelt(native.router_weights, DType::bf16);
    for (Tensor* scales : {&ordinary.gate_scales, &ordinary.up_scales, &ordinary.down_scales})
      *scales = respelt(*scales, DType::bf16);
    for (Tensor* matrices : {&ordinary.gate, &ordinary.up, &ordinary.down})
      *matrices = respelt(*matrices, weights);

    runtime_.moe(layer, native, stream());
    const std::vector<float> expected = values_of(native.out);
    EXPECT_THAT(expected, testing::Each(testing::Not(testing::IsNan())));
    data.out().poison();
    runtime_.moe(layer, ordinary, stream(), {.constant_weights = true});
    EXPECT_EQ(values_of(native.out), expected) << name_of(weights);
  }
}

TEST_F(OrdinaryTensors, AnMoeLayerRoundsItsScalesToPowersOfTwo) {
  if (!Gpu::get().target.has_fp8()) GTEST_SKIP() << "no FP8";
  const Moe layer = {.hidden = 272,
                     .intermediate = 144,
                     .experts = 6,
                     .top_k = 2,
                     .weight_dtype = DType::e4m3,
                     .scale_fmt = ScaleFormat::ue8m0};
  const verify::MoeData data(layer, 19, {}, DType::i32, 1);
  EXPECT_EQ(data.check(runtime_, [&](const MoeArgs& args) { runtime_.moe(layer, args, stream()); }),
            std::nullopt);
}

}  // namespace
}  // namespace tilejit::gemm
