// Checkpoints whose weights are packed, and the families that are published in such formats.

#include "models/formats.hpp"
#include "tests/models/configs.hpp"
#include "tests/refusal.hpp"

namespace tilejit::model {
namespace {

using testing::Contains;
using testing::IsSupersetOf;
using testing::Not;

std::string gptq_with(const Keys& changes = {}) {
  return text_of(
      with({{"quant_method", R"("gptq")"}, {"bits", "4"}, {"group_size", "128"}}, changes));
}

std::string awq_with(Keys changes = {}) {
  changes["quant_method"] = R"("awq")";
  return gptq_with(changes);
}

std::string weights_of(std::string_view keys, std::string_view format = "pack-quantized") {
  return fmt::format(R"({{"quant_method": "compressed-tensors", "format": {:?}, "config_groups": )"
                     R"({{"g": {{"targets": ["Linear"], "weights": {{{}}}}}}}}})",
                     format, keys);
}

std::string modelopt_with(std::string_view keys) {
  return fmt::format(R"({{"producer": {{}}, "quantization": {{{}}}}})", keys);
}

constexpr const char* kInt4Groups =
    R"("type": "int", "num_bits": 4, "strategy": "group", "group_size": 32)";

TEST(PackedModel, EachMethodGivesAFormatAndAConvention) {
  using enum Checkpoint;
  const std::string floats = R"("type": "float", "num_bits": )";
  const std::string bytes = R"("type": "int", "num_bits": 8, "strategy": "channel")";
  const std::vector<std::tuple<std::string, std::string_view, Checkpoint>> cases = {
      {gptq_with(), "int4_g128", gptq},
      {gptq_with({{"sym", "false"}, {"checkpoint_format", R"("gptq_v2")"}}), "int4_g128_zp",
       gptq_v2},
      {gptq_with({{"bits", "8"}, {"group_size", "-1"}}), "int8_channel", gptq},
      {awq_with({{"version", R"("GEMM")"}}), "int4_g128_zp", awq},
      {awq_with({{"zero_point", "false"}}), "int4_g128", awq},
      {weights_of(kInt4Groups + std::string(R"(, "actorder": "weight")")), "int4_g32",
       compressed_tensors},
      {weights_of(bytes + R"(, "symmetric": false)"), "int8_channel_zp", compressed_tensors},
      {weights_of(bytes, "int-quantized"), "int8_channel", modelopt},
      {weights_of(floats + R"(4, "strategy": "group", "group_size": 32)"), "mxfp4",
       compressed_tensors},
      {weights_of(floats + R"(4, "strategy": "tensor_group", "group_size": 16)"), "nvfp4",
       compressed_tensors},
      {weights_of(floats + R"(8, "strategy": "channel")"), "e4m3_channel", fp8},
      {modelopt_with(R"("quant_algo": "NVFP4")"), "nvfp4", modelopt},
      {R"({"quant_algo": "W8A16"})", "int8_channel", modelopt},
      {R"({"quant_method": "modelopt", "quant_algo": "FP8"})", "e4m3_tensor", fp8},
      {R"({"quant_method": "mxfp4"})", "mxfp4", gpt_oss},
      {kBlockFp8, "e4m3_block", fp8}};
  for (const auto& [config, format, checkpoint] : cases) {
    SCOPED_TRACE(config);
    const Quantisation read = read_packed_format(config, "");
    EXPECT_EQ(read.weights->name, format);
    EXPECT_EQ(read.checkpoint, checkpoint);
  }
}

TEST(PackedModel, RefusalsNameTheKey) {
  const std::string int4 = kInt4Groups;
  for (const auto& [config, message] : std::vector<std::pair<std::string, std::string>>{
           {gptq_with({{"desc_act", "true"}}), "desc_act is true, but must be false; act-order"},
           {gptq_with({{"dynamic", R"({"x": {"desc_act": true}})"}}), "act-order"},
           {weights_of(int4 + R"(, "actorder": "group")"), R"(actorder is "group")"},
           {weights_of(int4 + R"(, "actorder": true)"), "act-order"},
           {weights_of(int4, "marlin-24"), R"(format is "marlin-24")"},
           {gptq_with({{"bits", "3"}}), "bits is 3"},
           {gptq_with({{"group_size", "16"}}), "group_size is 16"},
           {gptq_with({{"group_size", ""}}), "group_size"},
           {gptq_with({{"sym", "7"}}), "sym is 7"},
           {gptq_with({{"checkpoint_format", R"("marlin")"}}), R"(checkpoint_format is "marlin")"},
           {awq_with({{"bits", "8"}}), "bits is 8"},
           {awq_with({{"version", R"("gemv")"}}), R"(version is "gemv")"},
           {modelopt_with(R"("quant_algo": "W4A8_AWQ")"), R"(quant_algo is "W4A8_AWQ")"},
           {modelopt_with(R"("quant_algo": "NVFP4", "group_size": 32)"), "group_size is 32"}}) {
    EXPECT_THAT(reading(quantised(config)), is_refused(message)) << config;
  }
}

TEST(PackedModel, WarmsEachGemmAndOnePackButNoQuantize) {
  const std::string packed = "bf16,b_format:int4_g128";
  const Lines lines = problems(quantised(gptq_with()));
  EXPECT_THAT(lines, IsSupersetOf({entry(6144, 4096, packed), entry(4096, 14336, packed),
                                   entry(128256, 4096, "bf16")}));
  EXPECT_THAT(lines, Contains(testing::AllOf(testing::HasSubstr("silu(gate) * up"),
                                             testing::HasSubstr("b_format:int4_g128"))));
  EXPECT_EQ(lines.back(), "op:pack,n:6144,k:4096,format:int4_g128,dtype:bf16,checkpoint:gptq");
  EXPECT_EQ(lines.size(), 7U);
}

TEST(PackedModel, WeightOnlyPacksFp8InEitherLayout) {
  for (const ModelLayout layout : {ModelLayout::engine, ModelLayout::transformers}) {
    const Lines lines = problems(
        read_model(text_of(quantised(kBlockFp8)), {.layout = layout, .weight_only = true}));
    EXPECT_THAT(lines, Contains(entry(4096, 14336, "bf16,b_format:e4m3_block")));
    EXPECT_THAT(lines, testing::Not(Contains(testing::StartsWith("op:quantize"))));
  }
}

TEST(PackedModel, RanksHoldWholeGroupsButAnyRows) {
  const Keys keys = with(quantised(gptq_with()), {{"intermediate_size", "11008"}});
  EXPECT_THAT(layers(keys, 2), Contains("down_proj 4096x5504 int4_g128"));
  EXPECT_THAT(reading(keys, 4), is_refused("tp is 4", "2752", "int4_g128", "multiple of 128"));
  EXPECT_THAT(layers(with(quantised(gptq_with()), {{"head_dim", "96"}}), 8),
              Contains("qkv_proj 576x4096 int4_g128"));
}

TEST(PackedModel, GptqListsChooseFormatsByModule) {
  const std::string config = gptq_with(
      {{"dynamic", R"({"-:.*o_proj": {}, "+:.*down_proj": {"bits": 8}})"}, {"lm_head", "true"}});
  EXPECT_EQ(layers(quantised(config)),
            (Lines{"qkv_proj 6144x4096 int4_g128", "o_proj 4096x4096",
                   "gate_up_proj 28672x4096 silu int4_g128", "down_proj 4096x14336 int8_g128",
                   "lm_head 128256x4096 int4_g128"}));
  EXPECT_EQ(read_packed_format(config, "model.layers.0.mlp.down_proj").weights->name, "int8_g128");
  EXPECT_THAT([&] { read_packed_format(config, ""); }, is_refused("int8_g128", "as module"));
  EXPECT_THAT([&] { read_packed_format(config, "a.o_proj"); }, is_refused("unquantised"));
  EXPECT_THAT(
      layers(quantised(gptq_with({{"modules_in_block_to_quantize", R"([["mlp.down_proj"]])"}}))),
      IsSupersetOf({"o_proj 4096x4096", "down_proj 4096x14336 int4_g128"}));
}

TEST(PackedModel, ModelOptsOwnFileMayMixFormats) {
  const std::string file = modelopt_with(
      R"("quant_algo": "MIXED_PRECISION", "exclude_modules": ["lm_head"], "quantized_layers": {)"
      R"("model.layers.0.mlp.experts": {"quant_algo": "NVFP4"},)"
      R"("model.layers.0.self_attn.o_proj": {"quant_algo": "FP8"}})");
  EXPECT_THAT(
      problems(read_model(text_of(qwen3_moe({{"num_hidden_layers", "1"}})), {}, file)),
      IsSupersetOf(Lines{entry(5120, 2048, "bf16"), entry(2048, 4096, "e4m3,scaling:tensor"),
                         "op:moe,tokens:1..300,hidden:2048,intermediate:768,experts:128,top_k:8,"
                         "dtype:bf16,weight_format:nvfp4"}));
  EXPECT_THAT([] { read_model(text_of(llama()), {}, "[]"); }, is_refused("hf_quant_config.json"));
}

TEST(PackedModel, ModelOptsLongListsOfPrefixesAreWithinTheBudget) {
  Lines prefixes;
  for (int block = 0; block < 61; ++block) {
    for (const std::string_view module : {"self_attn", "mlp.shared_experts", "mlp.gate", "norm"})
      prefixes.push_back(fmt::format("model.layers.{}.{}*", block, module));
  }
  const std::string file =
      modelopt_with(fmt::format(R"("quant_algo": "NVFP4", "exclude_modules": {})", prefixes));
  const Lines lines =
      problems(read_model(text_of(deepseek({{"n_routed_experts", "384"}})), {}, file));
  EXPECT_THAT(lines, Contains(entry(7168, 16384, "bf16")));
  EXPECT_THAT(lines, testing::Not(Contains(entry(7168, 16384, "bf16,b_format:nvfp4"))));
  EXPECT_THAT(lines, Contains(testing::EndsWith("weight_format:nvfp4")));
}

TEST(PackedModel, GptOssHasBiasesAndAClampedGate) {
  const Keys keys = with(sized("GptOssForCausalLM", 2880, 64, 8, 2880, 201088),
                         {{"torch_dtype", ""},
                          {"head_dim", "64"},
                          {"num_local_experts", "32"},
                          {"num_experts_per_tok", "4"},
                          {"swiglu_limit", "7.0"},
                          {"quantization_config", R"({"quant_method": "mxfp4"})"}});
  EXPECT_EQ(layers(keys),
            (Lines{"qkv_proj 5120x2880 bias", "o_proj 2880x4096 bias", "router 32x2880 bias",
                   "experts.gate_up_proj 5760x2880 bias clamped 4/32 mxfp4",
                   "experts.down_proj 2880x2880 bias 4/32 mxfp4", "lm_head 201088x2880"}));
  EXPECT_THAT(problems(keys),
              Contains("op:moe,tokens:1..300,hidden:2880,intermediate:2880,experts:32,top_k:4,"
                       "dtype:bf16,activation:(clamp(up, -7, 7) + 1) * min(gate, 7) * "
                       "sigmoid(1.702 * min(gate, 7)),weight_format:mxfp4,has_biases:true"));
  EXPECT_THAT(layers(keys, 8), IsSupersetOf({"experts.down_proj 2880x384 bias 4/32 mxfp4",
                                             "experts.down_proj 2880x192 bias 4/32 mxfp4"}));
  EXPECT_THAT(reading(with(keys, {{"swiglu_limit", "-1"}})), is_refused("swiglu_limit is -1"));
}

TEST(PackedModel, NemotronHasMambaAndExpertsWithNoGate) {
  const Keys keys = with(sized("NemotronHForCausalLM", 4096, 32, 2, 1000, 131072),
                         {{"hybrid_override_pattern", R"("M*-E")"},
                          {"head_dim", "128"},
                          {"mamba_num_heads", "128"},
                          {"mamba_head_dim", "64"},
                          {"n_groups", "8"},
                          {"ssm_state_size", "128"},
                          {"n_routed_experts", "512"},
                          {"num_experts_per_tok", "22"},
                          {"moe_intermediate_size", "2688"},
                          {"moe_latent_size", "1024"},
                          {"moe_shared_expert_intermediate_size", "5376"}});
  EXPECT_EQ(
      layers(keys),
      (Lines{"in_proj 18560x4096", "out_proj 4096x8192", "qkv_proj 4608x4096", "o_proj 4096x4096",
             "up_proj 1000x4096 relu2", "down_proj 4096x1000", "router 512x4096",
             "experts.up_proj 2688x1024 relu2 22/512", "experts.down_proj 1024x2688 22/512",
             "shared_experts.up_proj 5376x4096 relu2", "shared_experts.down_proj 4096x5376",
             "fc1_latent_proj 1024x4096", "fc2_latent_proj 4096x1024", "lm_head 131072x4096"}));
  EXPECT_THAT(problems(keys),
              IsSupersetOf(Lines{entry(1000, 4096, "bf16,epilogue:relu(acc) * relu(acc)"),
                                 "op:moe,tokens:1..300,hidden:1024,intermediate:2688,experts:512,"
                                 "top_k:22,dtype:bf16,activation:relu(up) * relu(up)"}));
  for (const char* blocks : {R"(["mamba", "attention", "mlp", "moe"])",
                             R"(["linear_attention", "full_attention", "mlp", "moe"])"})
    EXPECT_EQ(layers(with(keys, {{"layers_block_type", blocks}})), layers(keys));
  EXPECT_THAT(reading(with(keys, {{"hybrid_override_pattern", R"("MX")"}})),
              is_refused(R"(hybrid_override_pattern is "MX")"));
}

}  // namespace
}  // namespace tilejit::model
