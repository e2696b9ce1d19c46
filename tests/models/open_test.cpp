// Models, and parts of models, whose sizes are not known. The keys are those that matter of the
// published configs that the tests name.

#include "tests/models/configs.hpp"
#include "tests/refusal.hpp"

namespace tilejit::model {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;

constexpr ModelOptions kTransformers = {.layout = ModelLayout::transformers};

/// Qwen3.5-35B-A3B.
Keys qwen3_5(const Keys& changes = {}) {
  return with(
      {{"architectures", R"(["Qwen3_5MoeForConditionalGeneration"])"},
       {"text_config", R"({"dtype": "bfloat16", "hidden_act": "silu", "num_experts": 256})"},
       {"vision_config", R"({"hidden_act": "gelu_pytorch_tanh", "patch_size": 16})"}},
      changes);
}

Keys unknown(const Keys& changes) {
  return with({{"model_type", R"("novel")"}, {"dtype", R"("bfloat16")"}}, changes);
}

TEST(OpenModel, HasEachKindOfLayerOfEachSection) {
  const std::string gemm = "op:gemm,dtype:bf16";
  const std::string biases =
      "(gate + gate_bias) * (up + up_bias),operands:gate_bias:row,up_bias:row";
  EXPECT_THAT(
      problems(qwen3_5()),
      testing::UnorderedElementsAre(
          gemm, gemm + ",epilogue:acc + bias,operands:bias:row", gemm + ",epilogue:silu(gate) * up",
          gemm + ",epilogue:silu" + biases, gemm + ",epilogue:gelu_tanh(gate) * up",
          gemm + ",epilogue:gelu_tanh" + biases, "op:moe,dtype:bf16"));
  EXPECT_THAT(manifest_of(model_of(qwen3_5()), 1).notes,
              ElementsAre(testing::AllOf(HasSubstr("Qwen3_5MoeForConditionalGeneration"),
                                         HasSubstr("every size"))));
  EXPECT_THAT(manifest_of(model_of(llama()), 1).notes, testing::IsEmpty());
}

TEST(OpenModel, HasItsQuantisationAnd16Bits) {
  const Keys keys = qwen3_5({{"quantization_config", kBlockFp8}});
  const std::string gated = "scaling:block,epilogue:silu(gate) * up";
  EXPECT_THAT(problems(keys), IsSupersetOf(problems(qwen3_5())));
  EXPECT_THAT(problems(keys), IsSupersetOf(Lines{"op:quantize,dtype:bf16,scaling:block",
                                                 "op:gemm,dtype:e4m3," + gated,
                                                 "op:gemm,dtype:e4m3,out_dtype:e4m3," + gated,
                                                 "op:moe,dtype:bf16,weight_dtype:e4m3"}));
  const Lines packed = problems(read_model(text_of(keys), kTransformers));
  EXPECT_THAT(packed, IsSupersetOf({"op:gemm,dtype:bf16,b_format:e4m3_block",
                                    "op:moe,dtype:bf16,weight_format:e4m3_block"}));
  EXPECT_THAT(packed, Contains(testing::StartsWith("op:pack")));
  EXPECT_THAT(packed, testing::Not(Contains(HasSubstr("dtype:e4m3"))));

  // DeepSeek-V4-Flash-NVFP4 states a format in each of its files.
  EXPECT_THAT(
      problems(read_model(text_of(keys), {}, R"({"quantization": {"quant_algo": "NVFP4"}})")),
      IsSupersetOf({"op:gemm,dtype:e4m3,scaling:block", "op:moe,dtype:bf16,weight_format:nvfp4"}));
}

TEST(OpenModel, ExpertsHaveTheActivationsThatItMayMean) {
  const auto experts = [](const Keys& changes) {
    Lines lines = problems(unknown(changes));
    std::erase_if(lines, [](const std::string& line) { return !line.starts_with("op:moe"); });
    return lines;
  };
  const std::string moe = "op:moe,dtype:bf16";
  EXPECT_EQ(experts({{"num_experts", "null"}, {"n_shared_experts", "0"}}), Lines());
  EXPECT_EQ(experts({{"ffn_config", R"({"moe_num_experts": 16})"}}),
            (Lines{moe, moe + ",activation:gelu_tanh(gate) * up"}));
  EXPECT_EQ(experts({{"num_experts", "8"}, {"mlp_hidden_act", R"("relu2")"}, {"mlp_bias", "true"}}),
            (Lines{moe + ",activation:relu(up) * relu(up)",
                   moe + ",activation:relu(up) * relu(up),has_biases:true"}));
  const std::string clamp_first = moe + ",activation:silu(min(gate, 7.5)) * clamp(up, -7.5, 7.5)";
  const Keys silu = {{"num_experts", "8"}, {"hidden_act", R"("silu")"}};
  EXPECT_EQ(experts(with(silu, {{"swiglu_limit", "7.5"}})), (Lines{moe, clamp_first}));
  EXPECT_EQ(
      experts(with(silu, {{"swiglu_limits", "[0, null, 7.5, 7.5]"}})),
      (Lines{moe, clamp_first, moe + ",activation:min(silu(gate), 7.5) * clamp(up, -7.5, 7.5)"}));
  EXPECT_THAT(reading(unknown({{"swiglu_limits", "[1, 2, 3, 4, 5, 6, 7, 8, 9]"}})),
              is_refused("over 16 activations"));
  const Keys kimi_k3 = {{"num_experts", "896"}, {"hidden_act", R"("situ")"}};
  EXPECT_EQ(experts(kimi_k3), Lines());
  EXPECT_THAT(model_of(unknown(kimi_k3)).notes, Contains(HasSubstr(R"(hidden_act is "situ")")));
}

TEST(OpenModel, RefusesTooManySections) {
  Keys sections;
  for (int i = 0; i < 64; ++i) sections[fmt::format("part{}_config", i)] = "{}";
  EXPECT_THAT(reading(unknown(sections)), is_refused("over 64 sections"));
}

TEST(OpenModel, Gpt2NeedsADtypeAndHasTransposedWeights) {
  Keys gpt2 = {{"architectures", R"(["GPT2LMHeadModel"])"},
               {"activation_function", R"("gelu_new")"}};
  ModelOptions options = kTransformers;
  options.dtype = DType::f16;
  for (const char* stated : {"", R"("float32")"}) {
    gpt2["torch_dtype"] = stated;
    EXPECT_THAT(reading(gpt2), is_refused("torch_dtype", "--dtype"));
    EXPECT_THAT(problems(read_model(text_of(gpt2), options)),
                Contains("op:gemm,dtype:f16,b_major:column,epilogue:acc + bias,operands:bias:row"));
  }
  EXPECT_EQ(read_model(text_of(llama()), options).dtype, DType::f16);
  EXPECT_THAT([] { read_model(text_of(llama()), {.dtype = DType::f32}); },
              is_refused("dtype is f32"));
}

TEST(OpenModel, AKnownFamilyKeepsItsSizesBesideThePartsThatAreNotKnown) {
  const Keys draft = deepseek({{"num_nextn_predict_layers", "1"}});
  const Keys kimi = {{"architectures", R"(["KimiK25ForConditionalGeneration"])"},
                     {"text_config", text_of(deepseek())},
                     {"vision_config", R"({"patch_size": 14})"}};
  for (const auto& [keys, part] : {std::pair{draft, "multi-token"}, {kimi, "vision tower"}}) {
    EXPECT_THAT(problems(keys), IsSupersetOf(problems(deepseek())));
    EXPECT_THAT(problems(keys), Contains("op:gemm,dtype:bf16"));
    EXPECT_THAT(model_of(keys).notes, ElementsAre(HasSubstr(part)));
  }
  EXPECT_THAT(read_model(text_of(draft), kTransformers).notes, testing::IsEmpty());
}

}  // namespace
}  // namespace tilejit::model
