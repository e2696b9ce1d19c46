#include <algorithm>

#include <fmt/format.h>
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "bench/suites.hpp"
#include "verify/gpu.hpp"
#include "verify/report.hpp"

namespace tilejit::bench {
namespace {

struct Suite {
  std::string_view name;
  Json (*run)(const Settings&);
};

constexpr std::array kSuites = {
    Suite{"decode", decode_suite},       Suite{"mid", mid_suite},
    Suite{"large", large_suite},         Suite{"fp8-decode", fp8_decode_suite},
    Suite{"fp8-mid", fp8_mid_suite},     Suite{"fp8-large", fp8_large_suite},
    Suite{"grouped", grouped_suite},     Suite{"fused", fused_suite},
    Suite{"int4", int4_suite},           Suite{"int4-wide", int4_wide_suite},
    Suite{"formats", formats_suite},     Suite{"pack", pack_suite},
    Suite{"copy", copy_suite},           Suite{"scan", scan_suite},
    Suite{"sort", sort_suite},           Suite{"fill", fill_suite},
    Suite{"wide", wide_suite},           Suite{"middle", middle_suite},
    Suite{"sustained", sustained_suite}, Suite{"unaligned", unaligned_suite},
    Suite{"host", host_suite},           Suite{"moe", moe_suite},
    Suite{"layer", layer_suite},         Suite{"attention", attention_suite}};

int run(int argc, char** argv) {
  std::vector<std::string> names;
  names.reserve(kSuites.size());
  for (const Suite& suite : kSuites) names.emplace_back(suite.name);
  Settings settings;
  bool as_json = false;
  std::string card;

  CLI::App app("Times tilejit beside its peers. docs/performance.md gives the method.");
  app.add_option("suite", names, "The suites to run (default: all)")->check(CLI::IsMember(names));
  app.add_option("--rounds", settings.rounds, "How often to time each contender (default: 3)")
      ->check(CLI::Range(1, 100));
  app.add_option("--seed", settings.seed, "Picks the shapes of the wide suites (default: 1)");
  app.add_option("--tune", settings.candidates,
                 "Also time each GEMM once it is tuned among this many candidates");
  app.add_option("--as", card, "Run the kernels of another card, such as a100");
  app.add_flag("--json", as_json, "Print one line of JSON for each suite");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread so far.
  if (!card.empty()) setenv("TILEJIT_STAND_IN", card.c_str(), 1);
  for (const std::string& name : names) {
    const Json figures = std::ranges::find(kSuites, name, &Suite::name)->run(settings);
    Json report = {{"suite", name},
                   {"gpu", verify::Gpu::why_absent() ? "none" : verify::Gpu::get().name}};
    if (!card.empty()) report["as"] = card;
    report.update(figures);
    verify::print_report(report, as_json);
  }
  return 0;
}

}  // namespace
}  // namespace tilejit::bench

int main(int argc, char** argv) {
  try {
    return tilejit::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tilejit-bench: " << error.what() << '\n';
    return 1;
  }
}
