// The MoE layer, as far as it goes with no GPU.

#include <bit>

#include "codegen/ops/moe/op.hpp"
#include "codegen/ops/moe/operands.hpp"
#include "codegen/ops/moe/routing.hpp"
#include "codegen/ops/moe/steps.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/parallel.hpp"
#include "runtime/state.hpp"
#include "tests/refusal.hpp"

namespace tilejit {
namespace {

class MoeChecks : public testing::Test {
 protected:
  static Moe layer(std::optional<DType> weight_dtype = std::nullopt) {
    return {256, 144, 12, 3, DType::bf16, weight_dtype};
  }

  static Tensor at(intptr_t address, DType dtype, std::initializer_list<int64_t> extents,
                   std::initializer_list<int64_t> strides = {}) {
    return {std::bit_cast<void*>(address << 36), dtype, extents, strides};
  }

  static MoeArgs args_for(const Moe& problem, int64_t tokens = 5) {
    const DType dtype = problem.weight_dtype.value_or(problem.dtype);
    const auto scales = [&](intptr_t address) {
      return dtype == DType::e4m3 ? at(address, DType::f32, {12, 2, 2}) : Tensor();
    };
    return {at(1, problem.dtype, {tokens, 256}),
            at(2, DType::i32, {tokens, 3}),
            at(3, DType::f32, {tokens, 3}),
            at(4, dtype, {12, 144, 256}),
            at(5, dtype, {12, 144, 256}),
            at(6, dtype, {12, 256, 144}),
            at(7, problem.dtype, {tokens, 256}),
            scales(8),
            scales(9),
            scales(10)};
  }

  /// A call that is right but for one operand.
  static auto calling(const Moe& problem, Tensor MoeArgs::* operand, const Tensor& value) {
    MoeArgs args = args_for(problem);
    args.*operand = value;
    return [=] { Runtime().moe(problem, args); };
  }

  static auto stating(const std::string& word) {
    std::vector<std::string> words = {"moe",       "tokens=4", "hidden=64", "intermediate=32",
                                      "experts=8", "top_k=2",  "dtype=bf16"};
    const std::string key = word.substr(0, word.find('=') + 1);
    std::erase_if(words, [&](const std::string& other) { return other.starts_with(key); });
    words.push_back(word);
    return [=] { Problem::from_words(words); };
  }
};

TEST_F(MoeChecks, AProblemHasOneSpelling) {
  const std::string sizes = R"("hidden":256,"intermediate":144,"experts":12,"top_k":3,)";
  const std::string plain = R"({"op":"moe","tokens":"1..64",)" + sizes + R"("dtype":"bf16"})";
  const std::string full =
      R"({"op":"moe","tokens":7,)" + sizes +
      R"j("dtype":"f16","weight_dtype":"e4m3","activation":"gelu(gate) * up"})j";
  EXPECT_EQ(Problem::from_json(plain).json(), plain);
  EXPECT_EQ(Problem::from_json(full).json(), full);
  EXPECT_EQ(Problem(layer(DType::bf16), {1, 64}).json(), plain);
  EXPECT_EQ(
      Problem(Moe{256, 144, 12, 3, DType::f16, DType::e4m3, "gelu(gate) * up"}, {7, 7}).json(),
      full);
}

TEST_F(MoeChecks, BadProblemsAreRefused) {
  EXPECT_THAT(stating("hidden=0"), is_refused("hidden is 0"));
  EXPECT_THAT(stating("intermediate=1048577"), is_refused("intermediate is 1048577"));
  EXPECT_THAT(stating("experts=65537"), is_refused("experts is 65537"));
  EXPECT_THAT(stating("top_k=0"), is_refused("top_k is 0"));
  EXPECT_THAT(stating("tokens=1..536870913"), is_refused("2^30 / top_k"));
  EXPECT_THAT(stating("dtype=e4m3"), is_refused("is e4m3", "bf16 or f16"));
  EXPECT_THAT(stating("weight_dtype=f16"), is_refused("weight_dtype is f16"));
  EXPECT_THAT(stating("scale_fmt=ue8m0"), is_refused("scale_fmt is ue8m0", "no scales"));
  EXPECT_THAT(stating("activation=silu(acc)"), is_refused("activation", "must be gated"));
  EXPECT_THAT(stating("activation=gate * bias"), is_refused("moe: activation", "bias"));
  Moe blank = layer();
  blank.activation = "";
  EXPECT_THAT([&] { Runtime().plan(blank); }, is_refused("must be gated"));
  EXPECT_THAT([] { make_op(layer(DType::e4m3))->kernels(parse_target("a100")); },
              is_refused("moe: weight_dtype is e4m3", "Hopper", "sm_80"));
}

TEST_F(MoeChecks, BadCallsAreRefused) {
  using enum DType;
  const Moe plain = layer();
  const Moe fp8 = layer(e4m3);
  EXPECT_THAT(calling(plain, &MoeArgs::tokens, at(1, bf16, {256})), is_refused("rank 1"));
  EXPECT_THAT(calling(plain, &MoeArgs::tokens, at(1, f16, {5, 256})), is_refused("tokens is f16"));
  EXPECT_THAT(calling(plain, &MoeArgs::out, at(7, bf16, {4, 256})), is_refused("out", "[5, 256]"));
  EXPECT_THAT(calling(plain, &MoeArgs::out, at(7, bf16, {5, 256}, {1, 5})),
              is_refused("out is", "stride of 1"));
  EXPECT_THAT(calling(plain, &MoeArgs::out, at(1, bf16, {5, 256}, {264, 1})),
              is_refused("out overlaps tokens"));
  EXPECT_THAT(calling(plain, &MoeArgs::out, at(6, bf16, {5, 256})), is_refused("overlaps down"));
  EXPECT_THAT(calling(plain, &MoeArgs::expert_ids, at(2, u32, {5, 3})), is_refused("i32 or i64"));
  EXPECT_THAT(calling(plain, &MoeArgs::router_weights, {}),
              is_refused("router_weights is missing"));
  EXPECT_THAT(calling(plain, &MoeArgs::up, at(5, bf16, {11, 144, 256})), is_refused("up is [11,"));
  EXPECT_THAT(calling(plain, &MoeArgs::down, at(6, bf16, {12, 144, 256}).transposed()),
              is_refused("moe: down is", "stride of 1"));
  EXPECT_THAT(calling(plain, &MoeArgs::up_scales, at(9, f32, {12, 2, 2})),
              is_refused("only", "e4m3"));
  EXPECT_THAT(calling(fp8, &MoeArgs::up_scales, {}), is_refused("up_scales is missing"));
  EXPECT_THAT(calling(fp8, &MoeArgs::down_scales, at(10, f32, {12, 2, 1})),
              is_refused("down_scales", "[12, 2, 2]"));
  EXPECT_THAT(calling(plain, &MoeArgs::workspace, at(11, u8, {64})), is_refused("has 64 bytes"));
  EXPECT_THAT(calling(plain, &MoeArgs::workspace, at(1, u8, {1 << 20})),
              is_refused("workspace overlaps tokens"));
  for (const Moe& problem : {plain, fp8})
    EXPECT_NO_THROW(Runtime().moe(problem, args_for(problem, 0)));
}

TEST_F(MoeChecks, ACallLaunchesOnlyKernelsThatWereWarmed) {
  for (const Moe& problem : {layer(), layer(DType::e4m3)}) {
    const auto op = make_op(problem);
    const auto set = op->kernels(kDefaultTarget);
    for (const int64_t tokens : {1, 37, 1500, 400000}) {
      MoeArgs args = args_for(problem, tokens);
      args.expert_ids = at(2, tokens == 37 ? DType::i64 : DType::i32, {tokens, 3});
      args.out = args.tokens;
      args.workspace = at(11, DType::u8, {moe::workspace_bytes(problem, tokens)});
      const auto operands = operands_of(args);
      const Call call = {"moe", operands};
      ASSERT_EQ(op->check(call), tokens);
      std::vector<int> launched;
      set->bind(call, [&](const Launch& step) { launched.push_back(step.kernel); });
      EXPECT_GE(launched.size(), 5U);
      EXPECT_THAT(launched, testing::Each(testing::AnyOfArray(set->needed_for({tokens, tokens}))));
    }
  }
}

TEST_F(MoeChecks, GatherAndCombineCompileWithoutSpills) {
  Moe half = layer(DType::e4m3);
  half.dtype = DType::f16;
  const std::vector<std::pair<KernelSource, const char*>> sources = {
      {moe::gather_kernel(layer())->emit(0), "h100"},
      {moe::gather_kernel(layer())->emit(0), "a100"},
      {moe::gather_kernel(layer(DType::e4m3))->emit(0), "h100"},
      {moe::gather_kernel(half)->emit(0), "h100"},
      {moe::combine_kernel(layer())->emit(0), "h100"},
      {moe::combine_kernel(half)->emit(0), "h100"},
      {moe::combine_kernel(layer())->emit(0), "a100"}};
  parallel_for(sources.size(), [&](size_t i) {
    const auto& [source, target] = sources[i];
    EXPECT_THAT(Nvrtc::get().compile(source, parse_target(target)).log,
                AllOf(testing::HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"),
                      Not(testing::HasSubstr("warning"))))
        << source.name << " for " << target;
  });
}

}  // namespace
}  // namespace tilejit
