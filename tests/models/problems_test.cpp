#include "models/problems.hpp"

#include <set>

#include <nlohmann/json.hpp>

#include "codegen/base/op.hpp"
#include "codegen/ops/table.hpp"
#include "tests/models/configs.hpp"
#include "tests/refusal.hpp"

namespace tilejit::model {
namespace {

using testing::Contains;

TEST(ModelManifest, HoldsEachProblemOnceBothPlainAndFused) {
  const Keys keys = llama({{"intermediate_size", "4096"}, {"attention_bias", "true"}});
  const std::string biased = "bf16,epilogue:acc + bias,operands:bias:row";
  EXPECT_EQ(
      problems(keys),
      (Lines{entry(6144, 4096, "bf16"), entry(6144, 4096, biased), entry(4096, 4096, "bf16"),
             entry(4096, 4096, biased), entry(8192, 4096, "bf16"),
             entry(4096, 4096, "bf16,epilogue:silu(gate) * up"), entry(128256, 4096, "bf16")}));
}

TEST(ModelManifest, TheTransformersLayoutAlsoHasEachPartAndPadsNothing) {
  const auto layers = [](const Keys& keys, int tp = 1) {
    Lines lines;
    for (const Layer& layer :
         read_model(text_of(keys), {.tp = tp, .layout = ModelLayout::transformers}).layers)
      lines.push_back(fmt::format("{}x{}{}", layer.n, layer.k, layer.routing ? " routed" : ""));
    return lines;
  };
  EXPECT_EQ(layers(llama({{"vocab_size", "32001"}})),
            (Lines{"4096x4096", "1024x4096", "1024x4096", "6144x4096", "4096x4096", "14336x4096",
                   "14336x4096", "28672x4096", "4096x14336", "32001x4096"}));
  EXPECT_THAT(layers(deepseek()), testing::IsSupersetOf({"1536x7168", "576x7168", "2048x7168"}));
  EXPECT_THAT([&] { layers(llama(), 2); }, is_refused("tp is 2", "transformers"));
  EXPECT_THAT([] { layout_named("vllm"); }, is_refused("\"vllm\"", "engine or transformers"));
}

TEST(ModelManifest, TheTransformersLayoutHasTheMoeLayerAndPacksFp8) {
  const auto in_layout = [](const Keys& keys) {
    return problems(read_model(text_of(keys), {.layout = ModelLayout::transformers}));
  };
  const std::string layer =
      "op:moe,tokens:1..300,hidden:2048,intermediate:768,experts:128,top_k:8,dtype:bf16";
  EXPECT_THAT(in_layout(qwen3_moe()), testing::IsSupersetOf({layer, entry(2048, 768, "bf16")}));
  const std::string packed = "bf16,b_format:e4m3_block";
  EXPECT_THAT(in_layout(qwen3_moe({{"quantization_config", kBlockFp8}})),
              testing::ElementsAre(
                  entry(4096, 2048, packed), entry(512, 2048, packed), entry(5120, 2048, packed),
                  entry(2048, 4096, packed), entry(128, 2048, "bf16"), entry(151936, 2048, "bf16"),
                  layer + ",weight_format:e4m3_block", testing::StartsWith("op:pack"),
                  testing::StartsWith("op:unpack")));
}

TEST(ModelManifest, HasTheOpsBetweenTheGemms) {
  const auto all = [](const Keys& keys, ModelLayout layout) {
    return lines_of(manifest_of(read_model(text_of(keys), {.layout = layout}), 300).extras);
  };
  const std::string attention = "op:attention,dtype:bf16,head_size:128";
  EXPECT_THAT(all(llama(), ModelLayout::engine),
              testing::IsSupersetOf(Lines{"op:norm,dtype:bf16", "op:rope,dtype:bf16", attention,
                                          attention + ",cache_dtype:e4m3"}));
  EXPECT_THAT(all(qwen3_moe(), ModelLayout::transformers),
              testing::IsSupersetOf({"op:rope,dtype:bf16,norm:rms", "op:route,dtype:bf16"}));
  EXPECT_THAT(all(llama(), ModelLayout::transformers), Contains(entry(6144, 4096, "bf16")));
  EXPECT_THAT(all(deepseek(), ModelLayout::engine),
              testing::Not(Contains(testing::StartsWith("op:attention"))));
}

TEST(ModelManifest, RanksMayHoldWholeExperts) {
  const auto whole = [](int experts) {
    return fmt::format(
        "op:moe,tokens:1..300,hidden:2048,intermediate:768,experts:{},top_k:8,dtype:bf16", experts);
  };
  EXPECT_THAT(problems(qwen3_moe({{"num_experts", "10"}}), 4),
              testing::IsSupersetOf({whole(3), whole(2)}));
  const Keys uncuttable = qwen3_moe({{"quantization_config", kBlockFp8}});
  EXPECT_THAT(problems(uncuttable, 4), Contains(whole(32) + ",weight_dtype:e4m3"));
  EXPECT_THAT(problems(uncuttable, 4), testing::Not(Contains(testing::HasSubstr("groups"))));
  EXPECT_THAT(model_of(uncuttable, 4).notes,
              testing::ElementsAre(testing::ContainsRegex("only expert parallelism.*192 of")));
}

TEST(ModelManifest, BlockScalesAreMadeByQuantizeAndByTheGatedGemm) {
  const std::string block = "e4m3,scaling:block";
  EXPECT_EQ(problems(quantised(kBlockFp8)),
            (Lines{"op:quantize,dtype:bf16,scaling:block", entry(6144, 4096, block),
                   entry(4096, 4096, block), entry(28672, 4096, block),
                   entry(14336, 4096, "e4m3,out_dtype:e4m3,scaling:block,epilogue:silu(gate) * up"),
                   entry(4096, 14336, block), entry(128256, 4096, "bf16")}));
}

TEST(ModelManifest, AGatedGemmWritesFp8OnlyForAnFp8DownProjection) {
  const std::string block = "e4m3,scaling:block";
  const std::string gated = entry(14336, 4096, block + ",epilogue:silu(gate) * up");
  EXPECT_EQ(problems(block_fp8(llama(), "ignore", R"(["re:lm_head|.*down_proj"])")),
            (Lines{"op:quantize,dtype:bf16,scaling:block", entry(6144, 4096, block),
                   entry(4096, 4096, block), entry(28672, 4096, block), gated,
                   entry(4096, 14336, "bf16"), entry(128256, 4096, "bf16")}));
  Lines both = problems(quantised(kBlockFp8));
  both.insert(both.end(), {gated, entry(4096, 14336, "bf16")});
  EXPECT_THAT(problems(block_fp8(llama(), "ignored_layers", R"(["model.layers.0.mlp.down_proj"])")),
              testing::UnorderedElementsAreArray(both));
}

TEST(ModelManifest, AnMoeLayerNeedsOneFormatForAllItsProjections) {
  const auto moe = [](std::string_view ignored) {
    Lines lines = problems(block_fp8(qwen3_moe({{"num_hidden_layers", "2"}}), "ignore", ignored));
    std::erase_if(lines, [](const std::string& line) { return !line.starts_with("op:moe"); });
    return lines;
  };
  EXPECT_THAT(moe(R"(["*.down_proj"])"), testing::IsEmpty());
  EXPECT_THAT(moe(R"(["model.layers.0.mlp.experts"])"),
              testing::ElementsAre(testing::EndsWith(",dtype:bf16"),
                                   testing::EndsWith("weight_dtype:e4m3")));
}

TEST(ModelManifest, ScaleFmtReachesEverythingThatMakesScales) {
  const Lines lines = problems(block_fp8(deepseek(), "scale_fmt", R"("ue8m0")"));
  int makers = 0;
  for (const std::string& line : lines) {
    const bool makes_scales =
        !line.starts_with("op:gemm") || line.find("out_dtype:e4m3") != std::string::npos;
    EXPECT_EQ(line.find("scale_fmt:ue8m0") != std::string::npos, makes_scales) << line;
    makers += makes_scales ? 1 : 0;
  }
  EXPECT_EQ(makers, 5);  // Quantize, MoE, and the dense, routed and shared gated GEMMs.
  for (const char* plain : {"null", R"("float")"})
    EXPECT_EQ(problems(block_fp8(llama(), "scale_fmt", plain)), problems(quantised(kBlockFp8)));
}

TEST(ModelManifest, BiasesAndOutputsOfFp8LayersHaveTheModelsDtype) {
  const Lines lines = problems(with(
      quantised(kBlockFp8),
      {{"torch_dtype", R"("float16")"}, {"mlp_bias", "true"}, {"hidden_act", R"("gelu_new")"}}));
  EXPECT_THAT(lines, Contains("op:quantize,dtype:f16,scaling:block"));
  EXPECT_THAT(lines, Contains(entry(14336, 4096,
                                    "e4m3,out_dtype:e4m3,scaling:block,"
                                    "epilogue:gelu_tanh(gate + gate_bias) * (up + up_bias),"
                                    "operands:gate_bias:row:f16,up_bias:row:f16")));
  EXPECT_THAT(lines, Contains(entry(4096, 14336,
                                    "e4m3,out_dtype:f16,scaling:block,epilogue:acc + bias,"
                                    "operands:bias:row")));
}

TEST(ModelManifest, ScalingSuitsBothTheWeightsAndTheInputs) {
  const std::string fp8 = R"("type": "float", "num_bits": 8, "strategy": )";
  const std::string one_scale = "{" + fp8 + R"("tensor"})";
  for (const auto& [keys, scaling, quantizes] : std::vector<std::tuple<Keys, std::string, bool>>{
           {quantised(R"({"quant_method": "fp8", "activation_scheme": "static"})"), "tensor",
            false},
           {quantised(R"({"quant_method": "fp8"})"), "row", true},
           {quantised(R"({"quant_method": "fbgemm_fp8"})"), "row", true},
           {compressed(fp8 + R"("tensor")", one_scale), "tensor", false},
           {compressed(fp8 + R"("channel")", one_scale), "row", false},
           {compressed(fp8 + R"("channel")"), "row", true}}) {
    SCOPED_TRACE(keys.at("quantization_config"));
    const Lines lines = problems(keys);
    EXPECT_THAT(lines, Contains(entry(14336, 4096,
                                      "e4m3,scaling:" + scaling + ",epilogue:silu(gate) * up")));
    EXPECT_THAT(lines, Contains("op:quantize,dtype:bf16,scaling:row").Times(quantizes ? 1 : 0));
  }
}

TEST(ModelManifest, ExpertsAreALayerAndItsGroupedGemms) {
  const std::string layer = "op:moe,tokens:1..300,hidden:2048,intermediate:384,experts:128,top_k:8";
  const auto grouped = [](int n, int k, const std::string& rest) {
    return entry(n, k, rest + ",grouping:sorted,groups:128", 2400);
  };
  EXPECT_EQ(
      problems(qwen3_moe(), 2),
      (Lines{entry(2560, 2048, "bf16"), entry(2048, 2048, "bf16"), entry(128, 2048, "bf16"),
             layer + ",dtype:bf16", grouped(768, 2048, "bf16"),
             grouped(384, 2048, "bf16,epilogue:silu(gate) * up"), grouped(2048, 384, "bf16"),
             entry(75968, 2048, "bf16"),
             "op:moe,tokens:1..300,hidden:2048,intermediate:768,experts:64,top_k:8,dtype:bf16"}));
  EXPECT_THAT(
      problems(qwen3_moe({{"quantization_config", kBlockFp8}, {"hidden_act", R"("relu")"}}), 2),
      testing::IsSupersetOf(
          {layer + ",dtype:bf16,weight_dtype:e4m3,activation:relu(gate) * up",
           grouped(384, 2048, "e4m3,out_dtype:e4m3,scaling:block,epilogue:relu(gate) * up"),
           grouped(2048, 384, "e4m3,scaling:block"), entry(128, 2048, "bf16")}));

  const Lines by_row =
      problems(qwen3_moe({{"quantization_config", R"({"quant_method": "fbgemm_fp8"})"}}), 2);
  EXPECT_THAT(by_row, Contains(grouped(2048, 384, "e4m3,scaling:row")));
  EXPECT_THAT(by_row, Contains(layer + ",dtype:bf16,weight_dtype:e4m3,scaling:row"));
  EXPECT_THAT(problems(qwen3_moe({{"quantization_config", R"({"quant_method": "fp8"})"}}), 2),
              Contains(layer + ",dtype:bf16,weight_dtype:e4m3,scaling:tensor"));
}

TEST(ModelManifest, LlamaNeedsAtMostAHundredKernels) {
  std::set<std::string> sources;
  for (const Problem& problem : manifest_of(model_of(llama()), 16384).problems) {
    const std::unique_ptr<Op> op = read_op(parse_json(problem.json()));
    const std::unique_ptr<KernelSet> set = op->kernels(kDefaultTarget);
    for (const int kernel : set->needed_for(op->sizes())) sources.insert(set->emit(kernel).text);
  }
  EXPECT_THAT(sources.size(), testing::AllOf(testing::Gt(10U), testing::Le(100U)));
}

TEST(ModelManifest, RefusesMaxTokensOutOfRange) {
  for (const int64_t tokens : {int64_t{0}, int64_t{1} << 31}) {
    EXPECT_THAT([&] { manifest_of(model_of(llama()), tokens); }, is_refused("max_tokens is"));
  }
  EXPECT_THAT([] { manifest_of(model_of(qwen3_moe()), 1 << 30); },
              is_refused("experts.gate_up_proj", "2^30 / top_k"));
}

}  // namespace
}  // namespace tilejit::model
