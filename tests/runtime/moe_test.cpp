// The MoE layer, as far as it goes with no GPU.

#include <bit>
#include <map>

#include "codegen/ops/moe/op.hpp"
#include "codegen/ops/moe/routing.hpp"
#include "codegen/ops/moe/steps.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/parallel.hpp"
#include "runtime/state.hpp"
#include "tests/refusal.hpp"
#include "tilejit/pack.hpp"

namespace tilejit {
namespace {

constexpr const char* kSquaredRelu = "relu(up) * relu(up)";

class MoeChecks : public testing::Test {
 protected:
  static Moe layer(std::optional<DType> weight_dtype = std::nullopt) {
    return {256, 144, 12, 3, DType::bf16, weight_dtype};
  }

  static Moe fp8_with(Scaling scaling) {
    Moe problem = layer(DType::e4m3);
    problem.scaling = scaling;
    return problem;
  }

  static Moe with_biases(Moe problem) {
    problem.has_biases = true;
    return problem;
  }

  static Moe without_gate(Moe problem) {
    problem.activation = kSquaredRelu;
    return problem;
  }

  static Moe gpt_oss() {
    return {.hidden = 2880,
            .intermediate = 2880,
            .experts = 32,
            .top_k = 4,
            .activation = "(clamp(up, -7, 7) + 1) * min(gate, 7) * sigmoid(1.702 * min(gate, 7))",
            .weight_format = "mxfp4",
            .has_biases = true};
  }

  /// Each kind of weights: as it is, with biases, and with biases but no gate.
  static std::vector<Moe> every_kind() {
    Moe packed = layer();
    packed.weight_format = "nvfp4";
    std::vector<Moe> all = {gpt_oss()};
    for (const Moe& problem : {layer(), packed, fp8_with(Scaling::block), fp8_with(Scaling::row),
                               fp8_with(Scaling::tensor)})
      all.insert(all.end(), {problem, with_biases(problem), without_gate(with_biases(problem))});
    return all;
  }

  static Tensor at(intptr_t address, DType dtype, std::initializer_list<int64_t> extents,
                   std::initializer_list<int64_t> strides = {}) {
    return {std::bit_cast<void*>(address << 36), dtype, extents, strides};
  }

  static MoeArgs args_for(const Moe& problem, int64_t tokens = 5) {
    const DType dtype = problem.weight_dtype.value_or(problem.dtype);
    const int64_t experts = problem.experts;
    const auto weights = [&](intptr_t address, int64_t n, int64_t k) {
      if (problem.weight_format.empty()) return at(address, dtype, {experts, n, k});
      return at(address, DType::u8, {experts, packed_bytes(problem.weight_format, dtype, n, k)});
    };
    const auto scales = [&](intptr_t address, int64_t n) {
      if (dtype != DType::e4m3) return Tensor();
      if (problem.scaling == Scaling::block) return at(address, DType::f32, {experts, 2, 2});
      return problem.scaling == Scaling::row ? at(address, DType::f32, {experts, n})
                                             : at(address, DType::f32, {experts});
    };
    const auto bias = [&](intptr_t address, int64_t n) {
      return problem.has_biases ? at(address, problem.dtype, {experts, n}) : Tensor();
    };
    MoeArgs args = {.tokens = at(1, problem.dtype, {tokens, problem.hidden}),
                    .expert_ids = at(2, DType::i32, {tokens, problem.top_k}),
                    .router_weights = at(3, DType::f32, {tokens, problem.top_k}),
                    .gate = weights(4, problem.intermediate, problem.hidden),
                    .up = weights(5, problem.intermediate, problem.hidden),
                    .down = weights(6, problem.hidden, problem.intermediate),
                    .out = at(7, problem.dtype, {tokens, problem.hidden}),
                    .gate_scales = scales(8, problem.intermediate),
                    .up_scales = scales(9, problem.intermediate),
                    .down_scales = scales(10, problem.hidden),
                    .gate_bias = bias(12, problem.intermediate),
                    .up_bias = bias(13, problem.intermediate),
                    .down_bias = bias(14, problem.hidden)};
    if (problem.activation == kSquaredRelu) args.gate = args.gate_scales = args.gate_bias = {};
    return args;
  }

  /// The kernels that a call launches, in order.
  static std::vector<int> launches_of(const Op& op, const KernelSet& set, MoeArgs args) {
    args.workspace = at(11, DType::u8, {op.workspace_bytes({"moe", operands_of(args)})});
    const auto operands = operands_of(args);
    const Call call = {"moe", operands};
    EXPECT_EQ(op.check(call), args.tokens.extents()[0]);
    std::vector<int> launched;
    set.bind(call, [&](const Launch& step) {
      EXPECT_TRUE(step.overlap);
      launched.push_back(step.kernel);
    });
    return launched;
  }

  static size_t count_launches(const Moe& problem, const MoeArgs& args) {
    const auto op = make_op(problem);
    return launches_of(*op, *op->kernels(kDefaultTarget), args).size();
  }

  static void expect_no_spills(const KernelSource& source, const char* target) {
    EXPECT_THAT(Nvrtc::get().compile(source, parse_target(target)).log,
                AllOf(testing::HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"),
                      Not(testing::HasSubstr("warning"))))
        << source.name << " for " << target;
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
  for (const std::string rest : {R"("weight_format":"nvfp4","has_biases":true})",
                                 R"("weight_dtype":"e4m3","scaling":"tensor"})"}) {
    const std::string text =
        fmt::format(R"({{"op":"moe","tokens":7,{}"dtype":"f16",{})", sizes, rest);
    EXPECT_EQ(Problem::from_json(text).json(), text);
  }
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
  EXPECT_THAT(stating("activation=silu(acc)"), is_refused("activation", "must use gate and up"));
  EXPECT_THAT(stating("activation=silu(gate)"), is_refused("activation", "or only up"));
  EXPECT_THAT(stating("activation=up * acc"), is_refused("moe: activation", "not both"));
  EXPECT_THAT(stating("activation=up + up_bias"), is_refused("moe: activation", "up_bias"));
  EXPECT_THAT(stating("scaling=row"), is_refused("scaling is row", "e4m3"));
  EXPECT_THAT(stating("weight_format=int3"), is_refused("moe: weight_format", "mxfp4"));
  EXPECT_THAT(stating("weight_format=int4_g64"), is_refused("intermediate", "multiple", "64"));
  EXPECT_THAT(stating("weight_format=int4_g128"), is_refused("hidden", "multiple", "128"));
  Moe both = gpt_oss();
  both.weight_dtype = DType::e4m3;
  EXPECT_THAT([&] { Runtime().plan(both); }, is_refused("weight_dtype", "weight_format"));
  EXPECT_THAT(stating("activation=gate * bias"), is_refused("moe: activation", "bias"));
  Moe blank = layer();
  blank.activation = "";
  EXPECT_THAT([&] { Runtime().plan(blank); }, is_refused("must use gate and up"));
  EXPECT_THAT([] { make_op(layer(DType::e4m3))->kernels(parse_target("a100")); },
              is_refused("moe: weight_dtype is e4m3", "sm_89", "sm_80"));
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

TEST_F(MoeChecks, BadPackedWeightsAreRefused) {
  using enum DType;
  const int64_t bytes = packed_bytes("mxfp4", bf16, 2880, 2880);
  EXPECT_THAT(calling(gpt_oss(), &MoeArgs::gate, at(4, bf16, {32, 2880, 2880})),
              is_refused("gate is bf16", "u8"));
  EXPECT_THAT(calling(gpt_oss(), &MoeArgs::up, at(5, u8, {32, bytes - 128})),
              is_refused("up is [32,", fmt::format("[32, {}]", bytes)));
  EXPECT_THAT(calling(gpt_oss(), &MoeArgs::down, at(6, u8, {bytes})), is_refused("moe: down is"));
  EXPECT_THAT(calling(gpt_oss(), &MoeArgs::down, at(6, u8, {32, bytes}, {bytes + 8, 1})),
              is_refused("moe: down is", "multiple of 16"));
  EXPECT_THAT(calling(gpt_oss(), &MoeArgs::up_scales, at(9, u8, {32, 2880, 90})),
              is_refused("up_scales is given"));
}

TEST_F(MoeChecks, BadBiasesAreRefused) {
  using enum DType;
  const Moe biased = with_biases(layer());
  EXPECT_THAT(calling(layer(), &MoeArgs::up_bias, at(13, bf16, {12, 144})),
              is_refused("up_bias is given", "has_biases"));
  EXPECT_THAT(calling(biased, &MoeArgs::gate_bias, {}), is_refused("gate_bias is missing"));
  EXPECT_THAT(calling(biased, &MoeArgs::up_bias, at(13, f32, {12, 144})),
              is_refused("up_bias is f32"));
  EXPECT_THAT(calling(biased, &MoeArgs::down_bias, at(14, bf16, {256})),
              is_refused("down_bias", "[experts, hidden] = [12, 256]"));
  EXPECT_THAT(calling(biased, &MoeArgs::out, at(14, bf16, {5, 256})),
              is_refused("out overlaps down_bias"));
}

TEST_F(MoeChecks, ScalesOfAnotherScalingAreRefused) {
  const Tensor blocks = at(9, DType::f32, {12, 2, 2});
  const Tensor channels = at(9, DType::f32, {12, 144});
  const Tensor tensors = at(9, DType::f32, {12});
  const auto giving = [](Scaling scaling, const Tensor& scales) {
    return calling(fp8_with(scaling), &MoeArgs::up_scales, scales);
  };
  EXPECT_THAT(giving(Scaling::block, channels), is_refused("up_scales", "[12, 2, 2]"));
  EXPECT_THAT(giving(Scaling::row, blocks), is_refused("up_scales", "[12, 144, 1]"));
  EXPECT_THAT(giving(Scaling::row, tensors), is_refused("up_scales", "[12, 144]"));
  EXPECT_THAT(giving(Scaling::tensor, channels), is_refused("up_scales", "[12, 1]"));
  EXPECT_THAT(giving(Scaling::tensor, at(9, DType::f32, {1})), is_refused("up_scales", "[12]"));
}

TEST_F(MoeChecks, ALayerWithNoGateRefusesTheGatesOperands) {
  const Moe gated = with_biases(fp8_with(Scaling::row));
  for (const auto& [name, operand] : {std::pair{"gate is given", &MoeArgs::gate},
                                      {"gate_scales is given", &MoeArgs::gate_scales},
                                      {"gate_bias is given", &MoeArgs::gate_bias}}) {
    EXPECT_THAT(calling(without_gate(gated), operand, args_for(gated).*operand),
                is_refused(name, "does not use gate"));
  }
  EXPECT_THAT(calling(gated, &MoeArgs::gate, {}), is_refused("gate is missing"));
}

TEST_F(MoeChecks, BiasesAreAddedBeforeTheActivation) {
  EXPECT_EQ(moe::up_of(with_biases(layer())).epilogue, "silu((gate + gate_bias)) * (up + up_bias)");
  EXPECT_EQ(moe::up_of(without_gate(layer())).epilogue, "relu(acc) * relu(acc)");
  EXPECT_EQ(moe::up_of(without_gate(with_biases(layer()))).epilogue,
            "relu((acc + up_bias)) * relu((acc + up_bias))");
}

TEST_F(MoeChecks, ACallLaunchesOnlyKernelsThatWereWarmed) {
  for (const Moe& problem : every_kind()) {
    const auto op = make_op(problem);
    const auto set = op->kernels(kDefaultTarget);
    for (const int64_t tokens : {1, 32, 33, 42, 43, 1500, 400000}) {
      MoeArgs args = args_for(problem, tokens);
      args.expert_ids = at(2, tokens % 2 == 1 ? DType::i64 : DType::i32, {tokens, problem.top_k});
      args.out = args.tokens;
      const std::vector<int> launched = launches_of(*op, *set, args);
      EXPECT_GE(launched.size(), tokens == 1 ? 3U : 4U);
      EXPECT_THAT(launched, testing::Each(testing::AnyOfArray(set->needed_for({tokens, tokens}))))
          << Problem(problem, {tokens, tokens}).json();
    }
  }
}

TEST_F(MoeChecks, FewTokensTakeFewLaunchesEvenWithInterleavedBiases) {
  for (const auto& [tokens, launches] : {std::pair{1, 3U}, {2, 4U}, {32, 4U}, {33, 5U}}) {
    MoeArgs args = args_for(gpt_oss(), tokens);
    args.gate_bias = at(12, DType::bf16, {32, 2880}, {5760, 2});
    args.up_bias = Tensor(static_cast<uint16_t*>(args.gate_bias.data()) + 1, DType::bf16,
                          {32, 2880}, {5760, 2});
    EXPECT_EQ(count_launches(gpt_oss(), args), launches) << tokens;
  }
}

TEST_F(MoeChecks, ScalesOfWholeRowsMayEndInOnes) {
  for (const auto& [scaling, scales] : {std::pair{Scaling::row, at(9, DType::f32, {12, 144, 1})},
                                        {Scaling::tensor, at(9, DType::f32, {12, 1})},
                                        {Scaling::tensor, at(9, DType::f32, {12, 1, 1})}}) {
    MoeArgs args = args_for(fp8_with(scaling));
    args.up_scales = scales;
    EXPECT_EQ(count_launches(fp8_with(scaling), args), 5U);
  }
}

TEST_F(MoeChecks, TheKernelsOfACallCompileWithoutSpills) {
  std::map<std::string, KernelSource> by_text;
  for (const Moe& problem : {gpt_oss(), with_biases(fp8_with(Scaling::tensor)),
                             without_gate(with_biases(fp8_with(Scaling::block)))}) {
    const auto op = make_op(problem);
    const auto set = op->kernels(kDefaultTarget);
    for (const int kernel : launches_of(*op, *set, args_for(problem, 16))) {
      const KernelSource source = set->emit(kernel);
      by_text.emplace(source.text, source);
    }
  }
  const std::vector<std::pair<std::string, KernelSource>> sources(by_text.begin(), by_text.end());
  parallel_for(sources.size(), [&](size_t i) { expect_no_spills(sources[i].second, "h100"); });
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
  parallel_for(sources.size(),
               [&](size_t i) { expect_no_spills(sources[i].first, sources[i].second); });
}

}  // namespace
}  // namespace tilejit
