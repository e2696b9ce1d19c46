#include <span>

#include <nlohmann/json.hpp>

#include "bench/gemm_contest.hpp"
#include "bench/suites.hpp"

namespace tilejit::bench {
namespace {

constexpr std::array<Layer, 5> kDeepSeekLayers = {
    {{2112, 7168}, {24576, 1536}, {7168, 16384}, {4096, 7168}, {7168, 2048}}};

struct Experts {
  int64_t count;
  Layer layer;
};

/// DeepSeek-V3's on one of 8 ranks, and Qwen3-30B-A3B's.
constexpr std::array<Experts, 4> kExperts = {
    {{32, {4096, 7168}}, {32, {7168, 2048}}, {128, {1536, 2048}}, {128, {2048, 768}}}};

std::vector<SizedGemm> gemms_of(Gemm problem, std::span<const Layer> layers,
                                std::initializer_list<int64_t> tokens) {
  std::vector<SizedGemm> gemms;
  for (const int64_t m : tokens) {
    for (const Layer& layer : layers) {
      problem.n = layer.n;
      problem.k = layer.k;
      gemms.push_back({problem, m});
    }
  }
  return gemms;
}

Gemm fp8_with(Scaling scaling) { return {.dtype = DType::e4m3, .scaling = scaling}; }

Json bf16_report(const std::vector<SizedGemm>& gemms, const Settings& settings) {
  const Json rows = run_contests(gemms, {add_cublaslt, add_floor}, settings);
  return {{"shapes", rows}, {"speed_against_cublaslt", speed_against("cublaslt", rows)}};
}

Json floor_report(const std::vector<SizedGemm>& gemms, const Settings& settings) {
  const Json rows = run_contests(gemms, {add_floor}, settings);
  return {{"shapes", rows}, {"time_over_floor", time_over_floor(rows)}};
}

Json fp8_large_report(Scaling scaling, const Settings& settings) {
  const Json rows = run_contests(gemms_of(fp8_with(scaling), kDeepSeekLayers, {512, 4096}),
                                 {add_cublaslt}, settings);
  return {{"shapes", rows},
          {"speed_against_first_heuristic", speed_against("cublaslt_first", rows)},
          {"speed_against_cublaslt", speed_against("cublaslt", rows)}};
}

Json grouped_report(Grouping grouping, const Settings& settings) {
  const auto with_rows = [&](int64_t rows) {
    std::vector<SizedGemm> gemms;
    for (const auto& [count, layer] : kExperts) {
      Gemm problem = fp8_with(Scaling::block);
      problem.n = layer.n;
      problem.k = layer.k;
      problem.grouping = grouping;
      problem.groups = count;
      gemms.push_back({problem, grouping == Grouping::sorted ? rows * count : rows});
    }
    return gemms;
  };
  return {{"4_rows", floor_report(with_rows(4), settings)},
          {"256_rows", run_contests(with_rows(256), {}, settings)}};
}

}  // namespace

Json decode_suite(const Settings& settings) {
  return bf16_report(gemms_of({}, kLlamaLayers, {1, 16}), settings);
}

Json mid_suite(const Settings& settings) {
  return bf16_report(gemms_of({}, kLlamaLayers, {64, 128}), settings);
}

Json large_suite(const Settings& settings) {
  std::vector<SizedGemm> gemms = gemms_of({}, kLlamaLayers, {512, 4096});
  for (const int64_t side : {2048, 8192}) gemms.push_back({{.n = side, .k = side}, side});
  return bf16_report(gemms, settings);
}

Json fp8_decode_suite(const Settings& settings) {
  return floor_report(gemms_of(fp8_with(Scaling::block), kDeepSeekLayers, {1, 16}), settings);
}

Json fp8_mid_suite(const Settings& settings) {
  return floor_report(gemms_of(fp8_with(Scaling::block), kDeepSeekLayers, {64, 128}), settings);
}

Json fp8_large_suite(const Settings& settings) {
  return {{"block_scales", fp8_large_report(Scaling::block, settings)},
          {"tensor_scales", fp8_large_report(Scaling::tensor, settings)}};
}

Json grouped_suite(const Settings& settings) {
  return {{"sorted", grouped_report(Grouping::sorted, settings)},
          {"masked", grouped_report(Grouping::masked, settings)}};
}

Json int4_suite(const Settings& settings) {
  const Gemm int4 = {.b_format = "int4_g128"};
  return {
      {"decode", floor_report(gemms_of(int4, kLlamaLayers, {1, 16}), settings)},
      {"larger", run_contests(gemms_of(int4, kLlamaLayers, {64, 128, 512, 4096}), {}, settings)}};
}

Json formats_suite(const Settings& settings) {
  Json report;
  for (const char* format :
       {"int4_g128", "int4_g128_zp", "int4_g32", "mxfp4", "nvfp4", "int8_channel", "e4m3_block"}) {
    const Gemm problem = {.b_format = format};
    report[format] = {
        {"decode", floor_report(gemms_of(problem, kLlamaLayers, {1, 16}), settings)},
        {"large",
         run_contests(gemms_of(problem, std::span(kLlamaLayers).first(1), {4096}), {}, settings)}};
  }
  return report;
}

Json fused_suite(const Settings& settings) {
  constexpr std::array<Layer, 1> kGated = {{{14336, 4096}}};
  const Json rows = run_contests(gemms_of({.epilogue = "silu(gate) * up"}, kGated, {16, 512, 4096}),
                                 {add_unfused}, settings);
  return {{"shapes", rows}, {"speed_against_unfused", speed_against("cublaslt", rows)}};
}

}  // namespace tilejit::bench
