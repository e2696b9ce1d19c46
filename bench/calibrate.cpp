// Times the selector's best candidates beside what its cost model expects of them. It reads a
// problem on each line of standard input, in the command line's words, and prints a line for each
// candidate, the model's choice first.

#include <chrono>
#include <cmath>
#include <iostream>
#include <iterator>
#include <set>
#include <sstream>
#include <thread>

#include <fmt/ranges.h>
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "bench/harness/gemm_data.hpp"
#include "codegen/gemm/emit.hpp"
#include "codegen/gemm/op.hpp"
#include "codegen/gemm/operands.hpp"
#include "codegen/gemm/select.hpp"
#include "codegen/refuse.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/parallel.hpp"
#include "runtime/stopwatch.hpp"

namespace tilejit::bench {
namespace {

struct Entry {
  gemm::Tile tile;
  gemm::Pairing pairing;
  double model_microseconds;
};

struct Study {
  std::string words;
  Gemm problem;
  int64_t m;
  int64_t batch;
  std::vector<Entry> entries{};
};

Study study_of(const std::vector<std::string>& words, gemm::Path path, size_t most) {
  const Json stated = Json::parse(Problem::from_words(words).json());
  const std::string line = fmt::to_string(fmt::join(words, " "));
  if (stated["op"] != "gemm" || !stated["m"].is_number() || stated["m"] == 0 || stated["n"] == 0 ||
      stated["k"] == 0) {
    refuse("{}: a problem must be a gemm with one m, and with m, n and k of at least 1", line);
  }
  Study study = {line, gemm::problem_of(stated), stated["m"], stated.value("batch", 1)};
  const gemm::Selector selector(study.problem, harness::Gpu::get().target);
  const int64_t batch =
      study.problem.grouping == Grouping::masked ? study.problem.groups : study.batch;
  for (const auto& [choice, estimate] : selector.rank(selector.work(batch, study.m), path)) {
    if (study.entries.size() == most) break;
    study.entries.push_back(
        {selector.kernels()[choice.kernel].tile, choice.schedule.pairing, estimate.microseconds});
  }
  if (study.entries.empty()) refuse("{}: no kernel of this path can do it", line);
  return study;
}

void compile_all(Engine& engine, const std::vector<Study>& studies) {
  std::set<std::pair<gemm::Variant, std::string>> seen;
  std::vector<std::pair<gemm::Variant, gemm::Tile>> kernels;
  for (const Study& study : studies) {
    const gemm::Variant variant = gemm::variant_of(study.problem);
    for (const Entry& entry : study.entries) {
      if (seen.emplace(variant, name_of(entry.tile)).second)
        kernels.emplace_back(variant, entry.tile);
    }
  }
  const Target target = harness::Gpu::get().target;
  parallel_for(kernels.size(), [&](size_t i) {
    engine.fetch(gemm::emit(kernels[i].second, kernels[i].first), target);
  });
}

harness::GemmCall pinned_call(const std::shared_ptr<Engine>& engine, const Study& study,
                              const Entry& entry) {
  const auto dispatcher = std::make_shared<Dispatcher>(
      engine, gemm::make_pinned_op(study.problem, entry.tile, entry.pairing));
  dispatcher->prepare({study.m, study.m});
  return [dispatcher](const GemmArgs& args) {
    dispatcher->run(gemm::operands_of(args), harness::Gpu::get().stream,
                    {.constant_weights = true});
  };
}

/// Returns whether the fastest candidate's result is right.
bool calibrate(const std::shared_ptr<Engine>& engine, const Study& study, double rest) {
  constexpr int kReplays = 3;
  const auto data = harness::GemmData::for_timing(study.problem, study.m, study.batch);
  const Entry* best = &study.entries.front();
  double best_microseconds = HUGE_VAL;
  for (const Entry& entry : study.entries) {
    const harness::GemmCall call = pinned_call(engine, study, entry);
    const Stopwatch busy;
    const double microseconds = data.microseconds(call, kReplays);
    std::this_thread::sleep_for(std::chrono::duration<double>(rest * busy.seconds()));
    fmt::print("{}\t{}\t{}\t{:.4g}\t{:.4g}\n", study.words, name_of(entry.tile),
               name_of(entry.pairing), entry.model_microseconds, microseconds);
    if (microseconds < best_microseconds)
      std::tie(best, best_microseconds) = std::pair{&entry, microseconds};
  }
  static_cast<void>(std::fflush(stdout));
  const auto wrong = data.check(pinned_call(engine, study, *best));
  if (wrong) {
    fmt::print(stderr, "{}, {} {}: {}\n", study.words, name_of(best->tile), name_of(best->pairing),
               *wrong);
  }
  return !wrong;
}

int run_calibration(int argc, char** argv) {
  size_t most = 24;
  double rest = 1;
  bool general = false;
  CLI::App app(
      "Times the cost model's best candidates for each line of standard input, such as\n"
      "\"gemm m=16 n=4096 k=7168 dtype=e4m3 scaling=block\", and checks the fastest. Prints the\n"
      "problem, tile, pairing, and modelled and measured microseconds, separated by tabs.");
  app.add_option("--top", most, "How many candidates to time (default: 24)")
      ->check(CLI::Range(1, 1000));
  app.add_option(
         "--rest", rest,
         "How long to rest after each, lest the card throttle, as a multiple of the time it "
         "took (default: 1)")
      ->check(CLI::Range(0.0, 100.0));
  app.add_flag("--general", general, "Time the general path");
  CLI11_PARSE(app, argc, argv);

  std::vector<Study> studies;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream stream(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    if (words.empty()) continue;
    studies.push_back(study_of(words, general ? gemm::Path::general : gemm::Path::hopper, most));
  }
  const auto engine = std::make_shared<Engine>(RuntimeOptions{});
  compile_all(*engine, studies);
  bool all_are_right = true;
  for (const Study& study : studies)
    all_are_right = calibrate(engine, study, rest) && all_are_right;
  return all_are_right ? 0 : 1;
}

}  // namespace
}  // namespace tilejit::bench

int main(int argc, char** argv) {
  try {
    return tilejit::bench::run_calibration(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tilejit-calibrate: " << error.what() << '\n';
    return 1;
  }
}
