// Llama-3-8B's projections in turn at M = 4096, for seconds with no rest, as in a real prefill.

#include <list>

#include <nlohmann/json.hpp>

#include "bench/gemm_peers.hpp"
#include "bench/turns.hpp"
#include "codegen/base/refuse.hpp"
#include "runtime/stopwatch.hpp"
#include "verify/report.hpp"

namespace tilejit::bench {
namespace {

using verify::GemmCall;
using verify::GemmData;

constexpr int64_t kTokens = 4096;

/// Each turn takes about half a second, of which the first half lets the clock settle.
constexpr int kReplays = 50;
constexpr int kTurnsInRound = 3;

GemmCall fastest_of_cublaslt(const GemmData& data) {
  Peers peers;
  add_cublaslt(data, peers);
  if (peers.contenders.empty()) fail(ErrorCode::driver_failed, "{}", peers.faults.front());
  std::vector<double> times;
  times.reserve(peers.contenders.size());
  for (const Contender& each : peers.contenders) times.push_back(data.microseconds(each.call, 3));
  return peers.contenders[std::ranges::min_element(times) - times.begin()].call;
}

/// It goes through the layers twice, with two copies of their weights.
verify::Graph graph_of(const std::list<GemmData>& layers, const std::vector<GemmCall>& calls) {
  return verify::Graph([&] {
    for (const int copy : {0, 1}) {
      auto call = calls.begin();
      for (const GemmData& data : layers) (*call++)(data.args(copy));
    }
  });
}

/// Of one pass through the layers.
double settled_microseconds(const verify::Graph& graph) {
  for (int i = 0; i < kReplays; ++i) graph.replay();
  verify::Gpu::get().sync();
  const Stopwatch stopwatch;
  for (int i = 0; i < kReplays; ++i) graph.replay();
  verify::Gpu::get().sync();
  return 1e6 * stopwatch.seconds() / (2 * kReplays);
}

}  // namespace

Json sustained_suite(const Settings& settings) {
  const Runtime runtime;
  std::list<GemmData> layers;
  std::vector<GemmCall> ours;
  std::vector<GemmCall> theirs;
  for (const auto [n, k] : kLlamaLayers) {
    const GemmData& data =
        layers.emplace_back(Gemm{.n = n, .k = k}, kTokens, verify::Arrangement{}, 2);
    ours.push_back(data.call_of(runtime.plan(data.problem()), {.constant_weights = true}));
    if (const auto wrong = data.check(ours.back())) fail(ErrorCode::driver_failed, "{}", *wrong);
    theirs.push_back(fastest_of_cublaslt(data));
  }
  const std::array graphs = {graph_of(layers, ours), graph_of(layers, theirs)};
  std::array<std::vector<double>, 2> times;
  for (int turn = 0; turn < 2 * kTurnsInRound * settings.rounds; ++turn)
    times.at(turn % 2).push_back(settled_microseconds(graphs.at(turn % 2)));
  return {{"chained_us", verify::rounded(median(times[0]))},
          {"cublaslt_us", verify::rounded(median(times[1]))},
          {"speed", verify::rounded(median(times[1]) / median(times[0]))}};
}

}  // namespace tilejit::bench
