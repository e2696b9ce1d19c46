// Shapes that nobody tuned for: seeded draws from the linear layers of published models.

#include <cmath>
#include <random>

#include <nlohmann/json.hpp>

#include "bench/gemm_contest.hpp"
#include "codegen/base/arithmetic.hpp"

namespace tilejit::bench {
namespace {

struct Model {
  int64_t hidden;
  int64_t vocabulary;
  std::vector<int64_t> gated_sizes;  ///< Of dense MLPs and of experts.
  int64_t experts = 0;
  int64_t heads = 0;  ///< Zero for latent attention.
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
};

/// One rank's share, merged as serving engines do it.
std::vector<Layer> layers_of(const Model& model, int tp) {
  std::vector<Layer> layers = {{round_up(model.vocabulary, 64) / tp, model.hidden}};
  const int64_t queries = model.heads / tp * model.head_dim;
  const int64_t keys = ceil_div(model.kv_heads, tp) * model.head_dim;
  if (model.heads > 0)
    layers.insert(layers.end(), {{queries + 2 * keys, model.hidden}, {model.hidden, queries}});
  for (const int64_t size : model.gated_sizes)
    layers.insert(layers.end(), {{2 * size / tp, model.hidden}, {model.hidden, size / tp}});
  if (model.experts > 0) layers.push_back({model.experts, model.hidden});
  return layers;
}

std::vector<Layer> every_layer() {
  const std::vector<Model> models = {{4096, 128256, {14336}, 0, 32, 8, 128},  // Llama-3.1-8B
                                     {4096, 32000, {14336}, 8, 32, 8, 128},   // Mixtral-8x7B
                                     {2048, 151936, {768}, 128, 32, 4, 128},  // Qwen3-30B-A3B
                                     {5120, 151936, {25600}, 0, 64, 8, 128},  // Qwen3-32B
                                     {4096, 151936, {12288}, 0, 32, 8, 128},  // Qwen3-VL-8B
                                     {2880, 201088, {2880}, 32, 64, 8, 64},   // gpt-oss-20b
                                     {8192, 131072, {}, 0, 64, 8, 128},       // Nemotron-H-56B
                                     {7168, 129280, {18432, 2048}, 256}};     // DeepSeek-V3
  std::vector<Layer> layers;
  for (const int tp : {1, 2, 4, 8}) {
    for (const Model& model : models)
      std::ranges::copy(layers_of(model, tp), std::back_inserter(layers));
    // Nemotron-H's ungated MLP and Mamba projections, and DeepSeek-V3's latent attention.
    layers.insert(layers.end(), {{32768 / tp, 8192},
                                 {8192, 32768 / tp},
                                 {37120 / tp, 8192},
                                 {8192, 16384 / tp},
                                 {2112, 7168},
                                 {24576 / tp, 1536},
                                 {32768 / tp, 512},
                                 {7168, 16384 / tp}});
  }
  return layers;
}

/// M is log-uniform.
std::vector<SizedGemm> draw_from(const std::vector<Layer>& layers, Range tokens, unsigned seed) {
  constexpr int kDraws = 60;
  // The standard fixes this generator's numbers, but not those of its distributions.
  std::mt19937 random(seed);
  std::vector<SizedGemm> gemms;
  for (int i = 0; i < kDraws; ++i) {
    const auto [n, k] = layers[random() % layers.size()];
    const double share = double(random()) / std::mt19937::max();
    const auto fewest = double(tokens.first);
    const int64_t m = std::llround(fewest * std::pow(double(tokens.last) / fewest, share));
    gemms.push_back({{.n = n, .k = k}, m});
  }
  return gemms;
}

Json report_of(const Json& rows, const Settings& settings) {
  return {{"seed", settings.seed},
          {"shapes", rows},
          {"speed_against_cublaslt", speed_against("cublaslt", rows)},
          {"speed_against_tuned", speed_against("tuned", rows)}};
}

}  // namespace

Json int4_wide_suite(const Settings& settings) {
  // Checkpoints leave routers and most output heads in 16 bits.
  std::vector<Layer> layers = every_layer();
  std::erase_if(layers, [](const Layer& layer) {
    return layer.k % 128 != 0 || layer.n < 512 || layer.n > 60000;
  });
  std::vector<SizedGemm> gemms = draw_from(layers, {1, 8192}, settings.seed);
  for (SizedGemm& gemm : gemms) gemm.problem.b_format = "int4_g128";
  const Json rows = run_contests(gemms, {}, settings);
  return {{"seed", settings.seed},
          {"shapes", rows},
          {"speed_against_tuned", speed_against("tuned", rows)}};
}

Json middle_suite(const Settings& settings) {
  std::vector<Layer> layers = every_layer();
  std::erase_if(layers, [](const Layer& layer) { return layer.n < 1024 || layer.n > 12800; });
  const Json rows =
      run_contests(draw_from(layers, {200, 1500}, settings.seed), {add_cublaslt}, settings);
  return report_of(rows, settings);
}

Json wide_suite(const Settings& settings) {
  std::vector<SizedGemm> gemms = draw_from(every_layer(), {1, 8192}, settings.seed);
  for (SizedGemm& gemm : gemms) gemm.problem.split_k = gemm.problem.n < 1024;
  return report_of(run_contests(gemms, {add_cublaslt}, settings), settings);
}

}  // namespace tilejit::bench
