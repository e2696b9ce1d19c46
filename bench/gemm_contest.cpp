#include "bench/gemm_contest.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "bench/turns.hpp"
#include "codegen/base/refuse.hpp"
#include "runtime/cache_settings.hpp"
#include "tilejit/runtime.hpp"
#include "verify/report.hpp"
#include "verify/scratch.hpp"

namespace tilejit::bench {
namespace {

struct Mode {
  const char* name;
  LaunchOptions options;
};

constexpr std::array<Mode, 3> kModes = {
    {{"chained", {.constant_weights = true}}, {"defaults", {}}, {"isolated", {.overlap = false}}}};

Problem stated(const SizedGemm& gemm) { return Problem(gemm.problem, {gemm.m, gemm.m}); }

Json heading_of(const Runtime& runtime, const SizedGemm& gemm) {
  const Gemm& problem = gemm.problem;
  const bool is_sorted = problem.grouping == Grouping::sorted;
  Json row = problem.grouping == Grouping::none
                 ? Json{{"m", gemm.m}}
                 : Json{{"groups", problem.groups},
                        {"rows", is_sorted ? gemm.m / problem.groups : gemm.m}};
  const Json choice = Json::parse(runtime.explain(stated(gemm)));
  if (choice["tuned"] == true)
    refuse("{} has a tuning record; set TILEJIT_CACHE_DIR to a folder with none",
           stated(gemm).json());
  row.update({{"n", problem.n},
              {"k", problem.k},
              {"tile", choice["tile"]},
              {"cluster", choice["cluster"]}});
  return row;
}

Json run_contest(const Runtime& runtime, const Runtime* tuned, const SizedGemm& gemm,
                 std::initializer_list<AddPeers> peers, const Settings& settings) {
  const auto data = verify::GemmData::for_timing(gemm.problem, gemm.m);
  Peers all;
  const auto enter = [&](const Runtime& from, const Mode& mode) {
    const verify::GemmCall call = data.call_of(from.plan(gemm.problem), mode.options);
    if (const auto wrong = data.check(call)) {
      fail(ErrorCode::driver_failed, "{}, {}: {}", stated(gemm).json(), mode.name, *wrong);
    }
    all.contenders.push_back({mode.name, call});
  };
  for (const Mode& mode : kModes) enter(runtime, mode);
  if (tuned != nullptr) enter(*tuned, {"tuned", kModes.front().options});
  for (const AddPeers add : peers) add(data, all);

  std::vector<Timed> timed;
  timed.reserve(all.contenders.size());
  for (const Contender& contender : all.contenders) {
    timed.push_back({contender.name, [&] { return data.microseconds(contender.call); }});
  }
  Json row = heading_of(runtime, gemm);
  row.update(time_in_turn(timed, data.weight_bytes(), settings));
  if (const double first = row.value("cublaslt_first_us", 0.0); first > 0) {
    row["cublaslt_us"] = std::min(first, row.value("cublaslt_us", first));
  }
  if (row.contains("cublaslt_us")) {
    row["speed"] =
        verify::rounded(row["cublaslt_us"].get<double>() / row["chained_us"].get<double>());
  }
  if (!all.faults.empty()) {
    row["peer_faults"] = fmt::format("{}, such as {}", all.faults.size(), all.faults.front());
  }
  return row;
}

/// Of tilejit's time over the peer's, to this power.
Json ratios_to(const std::string& peer, const Json& rows, double power) {
  Json summary = Json::array();
  for (const Mode& mode : kModes) {
    std::vector<double> ratios;
    for (const Json& row : rows) {
      if (!row.contains(peer + "_us")) continue;
      ratios.push_back(row[mode.name + std::string("_us")].get<double>() /
                       row[peer + "_us"].get<double>());
    }
    if (ratios.empty()) break;
    summary.push_back({{"mode", mode.name},
                       {"geomean", verify::rounded(std::pow(geometric_mean(ratios), power))},
                       {"worst", verify::rounded(std::pow(std::ranges::max(ratios), power))},
                       {"shapes", ratios.size()}});
  }
  return summary;
}

}  // namespace

Json run_contests(const std::vector<SizedGemm>& gemms, std::initializer_list<AddPeers> peers,
                  const Settings& settings) {
  const Runtime runtime;
  Manifest manifest;
  for (const SizedGemm& gemm : gemms) manifest.problems.push_back(stated(gemm));
  runtime.warm(manifest);

  const verify::ScratchFolder records;
  const Runtime tuned({.cache_dir = records.path(), .cache_layers = {cache_settings({}).folder}});
  if (settings.candidates > 0) {
    const TuneReport report =
        tuned.tune(manifest, {.candidates = settings.candidates, .constant_weights = true});
    if (!report.failures.empty()) fail(ErrorCode::driver_failed, "{}", report.failures.front());
  }

  Json rows = Json::array();
  for (const SizedGemm& gemm : gemms) {
    rows.push_back(
        run_contest(runtime, settings.candidates > 0 ? &tuned : nullptr, gemm, peers, settings));
  }
  return rows;
}

Json speed_against(const std::string& peer, const Json& rows) { return ratios_to(peer, rows, -1); }

Json time_over_floor(const Json& rows) { return ratios_to("floor", rows, 1); }

}  // namespace tilejit::bench
