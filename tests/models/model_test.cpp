#include "tests/models/configs.hpp"
#include "tests/refusal.hpp"

namespace tilejit::model {
namespace {

using testing::Contains;

TEST(Model, Llama) {
  EXPECT_EQ(layers(llama()),
            (Lines{"qkv_proj 6144x4096", "o_proj 4096x4096", "gate_up_proj 28672x4096 silu",
                   "down_proj 4096x14336", "lm_head 128256x4096"}));
  EXPECT_EQ(
      layers(llama({{"attention_bias", "true"}, {"mlp_bias", "true"}}), 4),
      (Lines{"qkv_proj 1536x4096 bias", "o_proj 4096x1024 bias", "gate_up_proj 7168x4096 bias silu",
             "down_proj 4096x3584 bias", "lm_head 32064x4096"}));
  EXPECT_THAT(layers(llama({{"hidden_act", R"("gelu_pytorch_tanh")"}})),
              Contains("gate_up_proj 28672x4096 gelu_tanh"));
}

TEST(Model, RanksPastTheKvHeadsEachHoldOne) {
  EXPECT_EQ(layers(llama(), 8).front(), "qkv_proj 768x4096");
  EXPECT_EQ(layers(llama(), 16).front(), "qkv_proj 512x4096");
}

TEST(Model, TheVocabularyIsPaddedAndThenSplit) {
  EXPECT_EQ(layers(llama({{"vocab_size", "32001"}})).back(), "lm_head 32064x4096");
  EXPECT_EQ(layers(llama({{"vocab_size", "32001"}}), 8).back(), "lm_head 4008x4096");
}

TEST(Model, Mistral) {
  const Keys nemo =
      with(sized("MistralForCausalLM", 5120, 32, 8, 14336, 131072), {{"head_dim", "128"}});
  EXPECT_EQ(layers(nemo),
            (Lines{"qkv_proj 6144x5120", "o_proj 5120x4096", "gate_up_proj 28672x5120 silu",
                   "down_proj 5120x14336", "lm_head 131072x5120"}));
  EXPECT_EQ(layers(nemo, 2),
            (Lines{"qkv_proj 3072x5120", "o_proj 5120x2048", "gate_up_proj 14336x5120 silu",
                   "down_proj 5120x7168", "lm_head 65536x5120"}));
}

TEST(Model, Mixtral) {
  const Keys keys = with(sized("MixtralForCausalLM", 4096, 32, 8, 14336, 32000),
                         {{"num_local_experts", "8"}, {"num_experts_per_tok", "2"}});
  EXPECT_EQ(layers(keys), (Lines{"qkv_proj 6144x4096", "o_proj 4096x4096", "router 8x4096",
                                 "experts.gate_up_proj 28672x4096 silu 2/8",
                                 "experts.down_proj 4096x14336 2/8", "lm_head 32000x4096"}));
  EXPECT_EQ(layers(keys, 2), (Lines{"qkv_proj 3072x4096", "o_proj 4096x2048", "router 8x4096",
                                    "experts.gate_up_proj 14336x4096 silu 2/8",
                                    "experts.down_proj 4096x7168 2/8", "lm_head 16000x4096"}));
}

TEST(Model, Qwen2HasABiasThatItsConfigDoesNotState) {
  const Keys keys = sized("Qwen2ForCausalLM", 3584, 28, 4, 18944, 152064);
  EXPECT_EQ(layers(keys),
            (Lines{"qkv_proj 4608x3584 bias", "o_proj 3584x3584", "gate_up_proj 37888x3584 silu",
                   "down_proj 3584x18944", "lm_head 152064x3584"}));
  EXPECT_EQ(layers(keys, 4),
            (Lines{"qkv_proj 1152x3584 bias", "o_proj 3584x896", "gate_up_proj 9472x3584 silu",
                   "down_proj 3584x4736", "lm_head 38016x3584"}));
  EXPECT_THAT(reading(keys, 7), is_refused("tp is 7", "multiple of num_key_value_heads", "is 4"));
}

TEST(Model, Qwen3) {
  EXPECT_EQ(layers(qwen3()),
            (Lines{"qkv_proj 10240x5120", "o_proj 5120x8192", "gate_up_proj 51200x5120 silu",
                   "down_proj 5120x25600", "lm_head 151936x5120"}));
  EXPECT_EQ(layers(qwen3({{"quantization_config", kBlockFp8}}), 8),
            (Lines{"qkv_proj 1280x5120 block", "o_proj 5120x1024 block",
                   "gate_up_proj 6400x5120 silu block", "down_proj 5120x3200 block",
                   "lm_head 18992x5120"}));
}

TEST(Model, Qwen3Moe) {
  EXPECT_EQ(layers(qwen3_moe()),
            (Lines{"qkv_proj 5120x2048", "o_proj 2048x4096", "router 128x2048",
                   "experts.gate_up_proj 1536x2048 silu 8/128", "experts.down_proj 2048x768 8/128",
                   "lm_head 151936x2048"}));
  const Lines mixed = layers(qwen3_moe({{"mlp_only_layers", "[0]"}}), 8);
  EXPECT_EQ(mixed, (Lines{"qkv_proj 768x2048", "o_proj 2048x512", "gate_up_proj 1536x2048 silu",
                          "down_proj 2048x768", "router 128x2048",
                          "experts.gate_up_proj 192x2048 silu 8/128",
                          "experts.down_proj 2048x96 8/128", "lm_head 18992x2048"}));
  EXPECT_EQ(layers(qwen3_moe({{"decoder_sparse_step", "2"}}), 8), mixed);
  EXPECT_EQ(layers(qwen3_moe({{"num_experts", ""}, {"num_local_experts", "128"}})),
            layers(qwen3_moe()));
}

TEST(Model, Qwen3VlIsItsTextModel) {
  const Keys dense = {{"architectures", R"(["Qwen3VLForConditionalGeneration"])"},
                      {"text_config", text_of(qwen3({{"architectures", ""}}))}};
  const Keys moe = {{"architectures", R"(["Qwen3VLMoeForConditionalGeneration"])"},
                    {"text_config", text_of(qwen3_moe({{"torch_dtype", ""}}))},
                    {"dtype", R"("float16")"},
                    {"quantization_config", kBlockFp8}};
  for (const int tp : {1, 2}) {
    EXPECT_EQ(layers(dense, tp), layers(qwen3(), tp));
    EXPECT_EQ(layers(moe, tp), layers(qwen3_moe({{"quantization_config", kBlockFp8}}), tp));
  }
  EXPECT_EQ(model_of(moe).dtype, DType::f16);
  EXPECT_THAT(reading(with(dense, {{"text_config", ""}})), is_refused("text_config is missing"));
}

TEST(Model, Qwen3VlsTower) {
  Keys keys = {{"architectures", R"(["Qwen3VLForConditionalGeneration"])"},
               {"text_config", text_of(qwen3())},
               {"vision_config",
                R"({"hidden_size": 1152, "intermediate_size": 4304, "out_hidden_size": 5120})"}};
  const Lines split = {
      "visual.attn.qkv 1728x1152 bias",          "visual.attn.proj 1152x576 bias",
      "visual.mlp.linear_fc1 2152x1152 bias",    "visual.mlp.linear_fc2 1152x2152 bias",
      "visual.merger.linear_fc1 2304x4608 bias", "visual.merger.linear_fc2 5120x2304 bias"};
  EXPECT_THAT(layers(keys, 2), testing::IsSupersetOf(split));
  EXPECT_THAT(layers(keys, 32), Contains("visual.attn.qkv 3456x1152 bias"));
  EXPECT_THAT(problems(keys), Contains(entry(3456, 1152, "bf16", 4 * 300)));

  const std::string quantised_qkv = "visual.attn.qkv 3456x1152 bias int4_g128_zp";
  const std::string awq = R"({"quant_method": "awq", "bits": 4, "group_size": 128)";
  keys["quantization_config"] = awq + "}";
  EXPECT_THAT(layers(keys), Contains(quantised_qkv));
  EXPECT_THAT(layers(keys), Contains(testing::StartsWith("visual.mlp.linear_fc2")).Times(1));
  keys["quantization_config"] = awq + R"(, "modules_to_not_convert": ["visual"]})";
  EXPECT_THAT(layers(keys), testing::Not(Contains(quantised_qkv)));
}

TEST(Model, DeepSeekV3) {
  EXPECT_EQ(
      layers(deepseek()),
      (Lines{"fused_qkv_a_proj 2112x7168", "q_b_proj 24576x1536", "kv_b_proj 32768x512",
             "o_proj 7168x16384", "gate_up_proj 36864x7168 silu", "down_proj 7168x18432",
             "router 256x7168", "experts.gate_up_proj 4096x7168 silu 8/256",
             "experts.down_proj 7168x2048 8/256", "shared_experts.gate_up_proj 4096x7168 silu",
             "shared_experts.down_proj 7168x2048", "lm_head 129280x7168"}));
  EXPECT_EQ(layers(deepseek({{"quantization_config", kBlockFp8}}), 8),
            (Lines{"fused_qkv_a_proj 2112x7168 block", "q_b_proj 3072x1536 block",
                   "kv_b_proj 4096x512 block", "o_proj 7168x2048 block",
                   "gate_up_proj 4608x7168 silu block", "down_proj 7168x2304 block",
                   "router 256x7168", "experts.gate_up_proj 512x7168 silu 8/256 block",
                   "experts.down_proj 7168x256 8/256 block",
                   "shared_experts.gate_up_proj 512x7168 silu block",
                   "shared_experts.down_proj 7168x256 block", "lm_head 16160x7168"}));
  const Keys bare = deepseek(
      {{"q_lora_rank", "null"}, {"n_shared_experts", "null"}, {"first_k_dense_replace", "0"}});
  EXPECT_EQ(layers(bare, 2), (Lines{"q_proj 12288x7168", "kv_a_proj_with_mqa 576x7168",
                                    "kv_b_proj 16384x512", "o_proj 7168x8192", "router 256x7168",
                                    "experts.gate_up_proj 2048x7168 silu 8/256",
                                    "experts.down_proj 7168x1024 8/256", "lm_head 64640x7168"}));
  EXPECT_THAT(layers(deepseek({{"n_shared_experts", "2"}})),
              Contains("shared_experts.down_proj 7168x4096"));
}

TEST(Model, EverySpellingGivesOneModel) {
  for (const Keys& changes : std::vector<Keys>{
           {{"torch_dtype", "null"}, {"dtype", R"("bfloat16")"}},
           {{"head_dim", "null"}, {"quantization_config", "null"}, {"attention_bias", "null"}},
           {{"architectures", "null"}, {"model_type", R"("llama")"}},
           {{"hidden_size", R"("4096")"}, {"vocab_size", "128256.0"}},
           {{"limits", "[-Infinity,Infinity, NaN]"}, {"a", R"("NaN \" Infinity \\")"}}}) {
    EXPECT_EQ(layers(llama(changes)), layers(llama())) << text_of(changes);
  }
  EXPECT_EQ(layers(llama({{"num_key_value_heads", ""}})).front(), "qkv_proj 12288x4096");
  EXPECT_EQ(layers(qwen3({{"num_key_value_heads", "null"}})).front(), "qkv_proj 24576x5120");
}

TEST(Model, AnObjectMayHaveAnyNumberOfKeys) {
  Keys labels;
  for (int i = 0; i < 2000; ++i) labels[std::to_string(i)] = R"("label")";
  EXPECT_EQ(layers(llama({{"id2label", text_of(labels)}})), layers(llama()));
  EXPECT_EQ(layers(llama(labels)), layers(llama()));
}

TEST(Model, Fp8Scales) {
  const auto format = [](const Keys& keys) {
    return model_of(keys).layers.front().format.weights->scaling();
  };
  const std::string fp8 = R"("type": "float", "num_bits": 8, "strategy": )";
  EXPECT_EQ(format(quantised(R"({"quant_method": "fp8", "ignored_layers": ["lm_head"]})")),
            Scaling::tensor);
  EXPECT_EQ(format(quantised(R"({"quant_method": "fbgemm_fp8"})")), Scaling::row);
  EXPECT_EQ(format(compressed(fp8 + R"("tensor")")), Scaling::tensor);
  EXPECT_EQ(format(compressed(fp8 + R"("channel")")), Scaling::row);
  const std::string blocks = fp8 + R"("block", "block_structure": [128, 128])";
  const auto groups = [&](int size) {
    return fmt::format(R"({{{}"group", "group_size": {}}})", fp8, size);
  };
  EXPECT_EQ(format(compressed(blocks, groups(128))), Scaling::block);
  EXPECT_THAT(reading(compressed(blocks, groups(64))), is_refused("group_size is 64"));
  EXPECT_THAT(reading(compressed(blocks)), is_refused(R"(strategy is "token")", "in blocks"));
  EXPECT_THAT(reading(compressed(fp8 + R"("channel")", groups(128))),
              is_refused("tensor or token"));
  EXPECT_THAT(reading(quantised(R"({"quant_method": "fp8", "activation_scheme": "static",)"
                                R"("weight_block_size": [128, 128]})")),
              is_refused(R"(activation_scheme is "static")"));
  EXPECT_THAT(reading(compressed(fp8 + R"("group")")), is_refused(R"(strategy is "group")"));
}

TEST(Model, TheArchitectureDecidesTheFamily) {
  EXPECT_EQ(layers(llama({{"architectures", R"(["LlamaModel"])"}, {"model_type", R"("llama")"}})),
            Lines());
}

TEST(Model, RefusesWhatIsNoConfig) {
  EXPECT_THAT(reading({}), is_refused("architectures and model_type are missing"));
  EXPECT_THAT(reading(llama({{"hidden_act", R"("relu2")"}})), is_refused("hidden_act", "relu2"));
  EXPECT_THAT([] { read_model("[]", {}); }, is_refused("JSON object"));
  EXPECT_THAT([] { read_model("{\"a\": NaN,\n\"b\\", {}); }, is_refused("line 2"));
}

TEST(Model, RefusesOtherFormats) {
  EXPECT_THAT(reading(quantised(R"({"quant_method": "hqq"})")), is_refused(R"(is "hqq")"));
  EXPECT_THAT(reading(quantised(R"({"quant_method": "fp8", "fmt": "e5m2"})")), is_refused("e5m2"));
  EXPECT_THAT(reading(quantised(R"({"quant_method": "fp8", "weight_block_size": [1, 32]})")),
              is_refused("weight_block_size is [1,32]"));
  EXPECT_THAT(reading(quantised(R"({"quant_method": "fp8", "scale_fmt": "e4m3"})")),
              is_refused(R"(scale_fmt is "e4m3")", "ue8m0"));
  EXPECT_THAT(reading(compressed(R"("type": "nf", "num_bits": 8)")), is_refused(R"(is "nf")"));
  EXPECT_THAT(reading(compressed(R"("type": "float", "num_bits": 6)")),
              is_refused("num_bits is 6"));
  EXPECT_THAT(reading(llama({{"quantization", R"({"bits": 4})"}})), is_refused("not covered"));
  EXPECT_THAT(reading(llama({{"torch_dtype", R"("float32")"}})), is_refused(R"(is "float32")"));
  EXPECT_THAT(reading(llama({{"torch_dtype", "null"}})), is_refused("neither dtype nor"));
  EXPECT_THAT(reading(llama({{"dtype", R"("float16")"}})), is_refused("the same as dtype"));
}

TEST(Model, RefusesMissingAndAbsurdSizes) {
  for (const char* size : {"", "null", "0", "-1", "1.5", "1e30", "4294967296", "NaN", "[1]"}) {
    EXPECT_THAT(reading(llama({{"hidden_size", size}})), is_refused("hidden_size is")) << size;
  }
  for (const char* key : {"head_dim", "num_key_value_heads", "num_experts"}) {
    EXPECT_THAT(reading(qwen3_moe({{key, ""}})), is_refused(key, "is missing"));
  }
  EXPECT_THAT(reading(deepseek({{"q_lora_rank", ""}})), is_refused("q_lora_rank is missing"));
  EXPECT_THAT(reading(llama({{"hidden_size", "4100"}})), is_refused("4100", "head_dim"));
  EXPECT_THAT(reading(llama({{"num_key_value_heads", "5"}})), is_refused("is 5", "divisor"));
  EXPECT_THAT(reading(qwen3_moe({{"num_experts_per_tok", "129"}})), is_refused("129", "1 to 128"));
}

TEST(Model, RefusesATpThatDoesNotSplitIt) {
  EXPECT_THAT(reading(llama(), 0), is_refused("tp is 0"));
  EXPECT_THAT(reading(llama(), 3), is_refused("tp is 3", "num_attention_heads, which is 32"));
  EXPECT_THAT(reading(llama({{"intermediate_size", "14337"}}), 2),
              is_refused("tp is 2", "intermediate_size, which is 14337"));
  EXPECT_THAT(reading(sized("LlamaForCausalLM", 576, 9, 3, 1536, 32000), 3),
              is_refused("tp is 3", "vocab_size"));
  EXPECT_THAT(reading(qwen3_moe({{"quantization_config", kBlockFp8},
                                 {"num_experts", "2"},
                                 {"num_experts_per_tok", "1"}}),
                      4),
              is_refused("tp is 4", "192 of moe_intermediate_size", "multiple of 128"));
}

}  // namespace
}  // namespace tilejit::model
