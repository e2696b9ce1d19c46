// The suites of the ops between a layer's GEMMs, at Llama-3-8B's sizes.

#include <cmath>

#include "bench/trial_entries.hpp"

namespace tilejit::bench {
namespace {

struct AttentionRow {
  int batch;
  int queries;
  int context;

  /// FlashAttention 3 as vLLM 0.35 calls it, in the faster of its two modes, on an H100.
  double peer_microseconds;
};

constexpr std::array<AttentionRow, 11> kAttentionRows = {{{1, 1, 1024, 10.79},
                                                          {1, 1, 8192, 20.18},
                                                          {1, 1, 32768, 53.95},
                                                          {16, 1, 1024, 29.82},
                                                          {16, 1, 8192, 178.28},
                                                          {128, 1, 1024, 183.62},
                                                          {16, 4, 1024, 30.12},
                                                          {1, 512, 8192, 110.6},
                                                          {8, 512, 512, 66.79},
                                                          {1, 4096, 4096, 234.38},
                                                          {1, 16384, 16384, 3711.61}}};

}  // namespace

Json layer_suite(const Settings& settings) {
  Cold cold;
  Json rows = Json::array();
  const auto add = [&](std::string_view work, int tokens, const auto& problem, const auto& trial) {
    rows.push_back(compared({{"work", work}, {"tokens", tokens}}, trial.bytes,
                            {cold.entry(problem, trial), stream_entry(trial.bytes)}, settings));
  };
  for (const int tokens : {1, 4096}) {
    const auto add_norm = [&](std::string_view work, const Norm& problem, bool has_residual) {
      add(work, tokens, problem, verify::norm_trial(problem, {tokens, 4096}, has_residual));
    };
    add_norm("rms", {}, false);
    add_norm("rms with a residual", {}, true);
    add_norm("layer", {.kind = Norm::Kind::layer}, false);
    add_norm("rms to e4m3, with a residual", {.scaling = Scaling::block}, true);
    add("rope", tokens, Rope{}, verify::rope_trial({}, {.tokens = tokens}));
    const Rope normed = {.norm = Norm::Kind::rms};
    add("rope with norms", tokens, normed, verify::rope_trial(normed, {.tokens = tokens}));
    add("route", tokens, Route{}, verify::route_trial({}, tokens, 128, 8));
  }
  return cold.report(rows);
}

Json attention_suite(const Settings& settings) {
  Cold cold;
  Json rows = Json::array();
  std::array<std::vector<double>, 2> speeds;
  for (const auto& [batch, queries, context, peer] : kAttentionRows) {
    const auto trial = verify::attention_trial(
        cold.runtime, {}, {.context = context, .batch = batch, .queries = queries});
    Json row = {{"batch", batch}, {"queries", queries}, {"context", context}};
    row.update(time_in_turn({cold.entry(Attention{}, trial)}, trial.bytes, settings));
    const double speed = peer / row["tilejit_us"].get<double>();
    row.update({{"peer_us", peer}, {"against_peer", verify::rounded(speed)}});
    rows.push_back(row);
    speeds.at(queries > 16 ? 1 : 0).push_back(speed);
  }
  Json report = cold.report(rows);
  report.update({{"decode", verify::rounded(geometric_mean(speeds[0]))},
                 {"prefill", verify::rounded(geometric_mean(speeds[1]))}});
  return report;
}

}  // namespace tilejit::bench
