// Times the selector's best candidates beside what its cost model expects of them. It reads "M N K"
// lines on standard input, and prints a line of JSON for each candidate, the model's choice first.

#include <chrono>
#include <iostream>
#include <thread>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "bench/harness/data.hpp"
#include "bench/harness/report.hpp"
#include "codegen/gemm/emit.hpp"
#include "codegen/gemm/op.hpp"
#include "codegen/gemm/select.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/parallel.hpp"
#include "runtime/stopwatch.hpp"

namespace tilejit::bench {
namespace {

void calibrate(const std::shared_ptr<Engine>& engine, const Gemm& problem, int64_t m,
               gemm::Path path, size_t most) {
  const harness::Gpu& gpu = harness::Gpu::get();
  const gemm::Selector selector(problem, gpu.target);
  std::vector<gemm::Candidate> candidates = selector.rank(selector.work(1, m), path);
  candidates.resize(std::min(candidates.size(), most));
  const auto tile_of = [&](size_t i) {
    return selector.kernels()[candidates[i].choice.kernel].tile;
  };
  parallel_for(candidates.size(), [&](size_t i) {
    engine->fetch(gemm::emit(tile_of(i), gemm::variant_of(problem)), gpu.target);
  });

  const harness::GemmData data(problem, m);
  for (size_t i = 0; i < candidates.size(); ++i) {
    const gemm::Schedule& schedule = candidates[i].choice.schedule;
    Dispatcher dispatcher(engine, gemm::make_pinned_op(problem, tile_of(i), schedule.pairing));
    dispatcher.prepare({m, m});
    const Stopwatch busy;
    const double microseconds = data.microseconds(
        [&](const GemmArgs& args) {
          dispatcher.run({{"a", args.a}, {"b", args.b}, {"out", args.out}}, gpu.stream,
                         {.constant_weights = true});
        },
        /*replays=*/3);
    // Resting as long as it worked keeps the card from throttling.
    std::this_thread::sleep_for(std::chrono::duration<double>(busy.seconds()));
    harness::print_report({{"m", m},
                           {"n", problem.n},
                           {"k", problem.k},
                           {"tile", name_of(tile_of(i))},
                           {"pairing", name_of(schedule.pairing)},
                           {"stages", schedule.stages},
                           {"model_us", harness::rounded(candidates[i].estimate.microseconds)},
                           {"measured_us", harness::rounded(microseconds)}},
                          /*as_json=*/true);
  }
}

int run_calibration(int argc, char** argv) {
  size_t most = 24;
  bool general = false;
  CLI::App app("Times the cost model's best candidates for each \"M N K\" line of standard input.");
  app.add_option("--top", most, "How many candidates to time (default: 24)");
  app.add_flag("--general", general, "Time the general path");
  CLI11_PARSE(app, argc, argv);

  const auto engine = std::make_shared<Engine>(RuntimeOptions{});
  Gemm problem;
  for (int64_t m = 0; std::cin >> m >> problem.n >> problem.k;) {
    make_op(problem, {m, m});
    if (m * problem.n * problem.k == 0) throw std::runtime_error("M, N and K must be at least 1");
    calibrate(engine, problem, m, general ? gemm::Path::general : gemm::Path::hopper, most);
  }
  if (!std::cin.eof()) throw std::runtime_error("each line must be three integers: M N K");
  return 0;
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
