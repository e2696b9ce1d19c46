#include "tests/models/configs.hpp"
#include "tests/refusal.hpp"

namespace tilejit::model {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::UnorderedElementsAre;

/// The layers other than the head and the router that some block has in 16 bits. One that is also
/// in FP8 somewhere is followed by a plus sign.
std::string excluded(const Keys& keys) {
  std::map<std::string, std::pair<bool, bool>> found;
  for (const Layer& layer : model_of(keys).layers) {
    auto& [is_plain, is_quantised] = found[layer.name];
    (layer.format.weights == nullptr ? is_plain : is_quantised) = true;
  }
  Lines names;
  for (const auto& [name, formats] : found) {
    if (formats.first && name != "lm_head" && name != "router")
      names.push_back(name + (formats.second ? "+" : ""));
  }
  return fmt::to_string(fmt::join(names, " "));
}

Keys listing(const Keys& model, std::string_view key, std::string_view entry) {
  return block_fp8(model, key, fmt::format("[{:?}]", entry));
}

struct Case {
  const char* entry;
  const char* excluded;
};

void expect_cases(const Keys& model, std::string_view key, std::initializer_list<Case> cases) {
  for (const Case& one : cases)
    EXPECT_EQ(excluded(listing(model, key, one.entry)), one.excluded) << key << ": " << one.entry;
}

TEST(Exclusions, IgnoreTakesNamesRegexesGlobsAndAClass) {
  expect_cases(llama(), "ignore",
               {{"re:lm_head|.*down_proj", "down_proj"},
                {"re:down_proj", ""},
                {"down_proj", ""},
                {R"(re:.*layers\.\d+\.(?:self_attn)\.(?!o_))", "qkv_proj"},
                {"re:.*mlp.gate$", ""},
                {"re:.*norm|.*o_proj", "o_proj"},
                {"*.down_proj", "down_proj"},
                {"*.down", ""},
                {"model.layers.*.self_attn.[!o]_proj", "qkv_proj"},
                {"model.layers.31.mlp.down_proj", "down_proj+"},
                {"model.layers.32.mlp.down_proj", ""},
                {"Linear", "down_proj gate_up_proj o_proj qkv_proj"}});
}

TEST(Exclusions, ModulesToNotConvertTakesEndsAndRegexesUpToADot) {
  expect_cases(llama({{"num_hidden_layers", "2"}}), "modules_to_not_convert",
               {{"down_proj", "down_proj"},
                {"*.down_proj", "down_proj"},
                {"gate", ""},
                {"model.layers.0.mlp.gate", ""},
                {"mlp", ""},
                {"model.layers.1.mlp", "down_proj+ gate_up_proj+"},
                {"model.layers.*.self_attn", "o_proj qkv_proj"},
                {"model.layers.*.self", ""}});
}

TEST(Exclusions, IgnoredLayersTakesNamesAndWarmsBothForPartsOfNames) {
  expect_cases(llama(), "ignored_layers",
               {{"model.layers.0.mlp.down_proj", "down_proj+"},
                {"mlp.down_proj", "down_proj+"},
                {"own_proj", ""},
                {"model.layers.0.mlp.gate", ""}});
  expect_cases(llama({{"num_hidden_layers", "1"}}), "ignored_layers",
               {{"model.layers.0.mlp.down_proj", "down_proj"},
                {"model.layers.0.self_attn.qkv_proj", "qkv_proj"}});
}

TEST(Exclusions, PartsThatDifferAreWarmedApart) {
  EXPECT_THAT(layers(listing(llama(), "ignore", "*.k_proj")),
              ElementsAre("q_proj 4096x4096 block", "k_proj 1024x4096", "v_proj 1024x4096 block",
                          "o_proj 4096x4096 block", "gate_up_proj 28672x4096 silu block",
                          "down_proj 4096x14336 block", "lm_head 128256x4096"));
  expect_cases(llama(), "ignore", {{"re:.*mlp.gate", "gate_proj gate_up_proj"}});
}

TEST(Exclusions, ExpertsAndEachFamilysNames) {
  const Keys small = {{"num_hidden_layers", "4"}, {"n_routed_experts", "8"}, {"num_experts", "8"}};
  expect_cases(
      deepseek(small), "ignored_layers",
      {{"model.layers.3.mlp.experts.7.up_proj", "experts.down_proj experts.gate_up_proj"}});
  expect_cases(
      deepseek(small), "ignore",
      {{"model.layers.3.mlp.experts.7.down_proj", "experts.down_proj+ experts.gate_up_proj+"},
       {"model.layers.2.mlp.experts", ""},
       {"*.experts", "experts.down_proj experts.gate_up_proj"},
       {"re:.*experts.7.down", "experts.down_proj+"},
       {"re:.*shared_experts", "shared_experts.down_proj shared_experts.gate_up_proj"},
       {"re:model.layers.[0-2].mlp", "down_proj gate_up_proj"},
       {"re:.*(q_a_proj|kv_a_proj_with_mqa)", "fused_qkv_a_proj"},
       {"*.kv_b_proj", "kv_b_proj"}});
  const Keys mixtral = with(sized("MixtralForCausalLM", 4096, 32, 8, 14336, 32000),
                            {{"num_local_experts", "8"}, {"num_experts_per_tok", "2"}});
  expect_cases(mixtral, "ignore", {{"re:.*block_sparse_moe.*w2", "experts.down_proj"}});
  const Keys vision = {{"architectures", R"(["Qwen3VLMoeForConditionalGeneration"])"},
                       {"text_config", text_of(qwen3_moe(small))}};
  expect_cases(
      vision, "ignore",
      {{"model.language_model.layers.0.self_attn.o_proj", "o_proj+"}, {"re:.*visual", ""}});
}

TEST(Exclusions, OnlyQuantisedLayersNeedWholeBlocksOnEachRank) {
  const Keys keys = qwen3_moe({{"num_hidden_layers", "1"}});
  EXPECT_THAT(layers(listing(keys, "ignore", "*.experts"), 4),
              IsSupersetOf({"experts.down_proj 2048x192 8/128", "o_proj 2048x1024 block"}));
}

std::string group(std::string_view targets, std::string_view strategy) {
  return fmt::format(
      R"({{"targets": {}, "weights": {{"type": "float", "num_bits": 8, "strategy": {:?}}},)"
      R"("input_activations": {{"type": "float", "num_bits": 8, "strategy": "token"}}}})",
      targets, strategy);
}

Keys in_groups(const Keys& model, const Keys& groups, const std::string& ignore = "[]") {
  const Keys config = {{"quant_method", R"("compressed-tensors")"},
                       {"config_groups", text_of(groups)},
                       {"ignore", ignore}};
  return with(model, {{"quantization_config", text_of(config)}});
}

TEST(Exclusions, CompressedTensorsQuantisesTheHeadAndRoutersUnlessTheyAreIgnored) {
  const Keys all = {{"a", group(R"(["Linear"])", "channel")}};
  const auto named = [](std::string_view name, const Keys& keys) {
    Lines lines = layers(keys);
    std::erase_if(lines, [&](const std::string& line) { return !line.starts_with(name); });
    return lines;
  };
  const std::string head = "lm_head 128256x4096";
  EXPECT_THAT(named("lm_head", in_groups(llama(), all)), ElementsAre(head + " channel"));
  EXPECT_THAT(named("lm_head", in_groups(llama(), all, R"(["re:.*head"])")), ElementsAre(head));
  EXPECT_THAT(named("lm_head", in_groups(llama({{"tie_word_embeddings", "true"}}), all)),
              UnorderedElementsAre(head, head + " channel"));
  EXPECT_THAT(named("router", in_groups(qwen3_moe(), all)),
              UnorderedElementsAre("router 128x2048", "router 128x2048 channel"));
  EXPECT_THAT(
      named("router", in_groups(qwen3_moe({{"num_hidden_layers", "1"}}), all, R"(["*.gate"])")),
      ElementsAre("router 128x2048"));
  EXPECT_THAT(named("router", in_groups(deepseek(), all)), ElementsAre("router 256x7168"));
}

TEST(Exclusions, TheMostSpecificTargetDecides) {
  const Keys groups = {{"a", group(R"(["re:.*mlp", "re:lm"])", "channel")},
                       {"b", group(R"(["lm_head"])", "tensor")}};
  EXPECT_THAT(
      layers(in_groups(llama(), groups)),
      ElementsAre("qkv_proj 6144x4096", "o_proj 4096x4096", "gate_up_proj 28672x4096 silu channel",
                  "down_proj 4096x14336 channel", "lm_head 128256x4096 tensor"));
  EXPECT_THAT(reading(in_groups(llama(), {{"a", group(R"(["LlamaMLP"])", "tensor")}})),
              is_refused("targets is", "LlamaMLP"));
}

TEST(Exclusions, PatternsThatCannotBeReadOrMatchedAreRefusedByName) {
  const auto refusal = [](std::string_view entry) {
    return reading(listing(llama(), "ignore", entry));
  };
  EXPECT_THAT(refusal("re:(down"), is_refused(R"(ignore lists "re:(down")", "as a regex"));
  EXPECT_THAT(refusal("*.[qk"), is_refused(R"("*.[qk")", "as a glob"));
  EXPECT_THAT(reading(listing(llama(), "modules_to_not_convert", "a[")),
              is_refused(R"(modules_to_not_convert lists "a[")", "as a regex"));
  EXPECT_THAT(refusal("re:" + std::string(100000, '(')), is_refused("re:(((", "as a regex"));
  EXPECT_THAT(refusal("re:((a{999}){999}){999}"), is_refused("{999}", "as a regex"));
  EXPECT_THAT(refusal("re:(.*)*\\d$"), is_refused("re:(.*)*", "too many steps"));
  EXPECT_THAT(reading(block_fp8(llama(), "ignore",
                                fmt::format("[{}]", fmt::join(Lines(5000, R"("re:x")"), ",")))),
              is_refused("re:x", "fewer patterns"));
  EXPECT_THAT(reading(listing(qwen3_moe({{"num_hidden_layers", "4096"}}), "ignore", "lm_head")),
              is_refused("4096 blocks of 128 experts", "131072"));
  EXPECT_THAT(excluded(listing(llama(), "ignore", "*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*j")), IsEmpty());
}

}  // namespace
}  // namespace tilejit::model
