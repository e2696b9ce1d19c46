#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "bench/cublaslt.hpp"
#include "bench/harness/data.hpp"
#include "bench/harness/report.hpp"
#include "bench/suites.hpp"
#include "bench/turns.hpp"
#include "codegen/refuse.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::bench {
namespace {

using harness::Gpu;
using harness::rounded;

struct Shape {
  int64_t m;
  int64_t n;
  int64_t k;
};

struct Mode {
  const char* name;
  LaunchOptions options;
};

constexpr std::array<Mode, 3> kModes = {
    {{"chained", {.constant_weights = true}}, {"defaults", {}}, {"isolated", {.overlap = false}}}};

struct Contender {
  std::string name;
  std::function<void(const GemmArgs&)> call;
};

void read_weights(const GemmArgs& args) {
  static const harness::Kernel read("probes.cuh", "read_once");
  const int64_t vectors = args.b.strides()[0] * size_of(args.b.dtype()) / 16;
  read({.blocks = 264, .threads = 512, .overlap = true}, args.b.data(), vectors, nullptr);
}

Json measure(const Runtime& runtime, const Shape& shape, const Settings& settings) {
  const Gemm problem = {.n = shape.n, .k = shape.k};
  const harness::GemmData data(problem, shape.m);
  const Plan<GemmArgs> plan = runtime.plan(problem);
  const CublasLtGemm peer(shape.m, shape.n, shape.k);

  std::vector<Contender> contenders;
  for (const Mode& mode : kModes) {
    contenders.push_back({mode.name, [&](const GemmArgs& args) {
                            plan.run(args, Gpu::get().stream, mode.options);
                          }});
    if (const auto wrong = data.check(contenders.back().call)) {
      fail(ErrorCode::driver_failed, "{}x{}x{}, {}: {}", shape.m, shape.n, shape.k, mode.name,
           *wrong);
    }
  }
  for (size_t i = 0; i < peer.algorithms(); ++i) {
    contenders.push_back({"cublaslt", [&peer, i](const GemmArgs& args) { peer.run(i, args); }});
    // One that misses the bound, by summing in bf16 say, still counts: that favours the peer.
    if (const auto wrong = data.check(contenders.back().call)) {
      fmt::print(stderr, "{}x{}x{}, cuBLASLt's heuristic {}: {}\n", shape.m, shape.n, shape.k, i,
                 *wrong);
    }
  }
  read_weights(data.args());
  contenders.push_back({"floor", read_weights});

  std::vector<Timed> timed;
  timed.reserve(contenders.size());
  for (const Contender& contender : contenders) {
    timed.push_back({contender.name, [&] { return data.microseconds(contender.call); }});
  }

  const Json choice = Json::parse(runtime.explain(Problem(problem, {shape.m, shape.m})));
  Json row = {{"m", shape.m},
              {"n", shape.n},
              {"k", shape.k},
              {"tile", choice["tile"]},
              {"pairing", choice["pairing"]}};
  row.update(time_in_turn(timed, settings));
  row["speed"] = rounded(row["cublaslt_us"].get<double>() / row["chained_us"].get<double>());
  return row;
}

std::vector<Shape> llama_shapes(std::initializer_list<int64_t> tokens) {
  std::vector<Shape> shapes;
  for (const int64_t m : tokens) {
    for (const Layer& layer : kLlamaLayers) shapes.push_back({m, layer.n, layer.k});
  }
  return shapes;
}

Json run_shapes(const std::vector<Shape>& shapes, const Settings& settings) {
  const Runtime runtime;
  Json rows = Json::array();
  for (const Shape& shape : shapes) rows.push_back(measure(runtime, shape, settings));

  Json speeds = Json::array();
  for (const Mode& mode : kModes) {
    double log_sum = 0;
    double worst = HUGE_VAL;
    for (const Json& row : rows) {
      const double speed =
          row["cublaslt_us"].get<double>() / row[std::string(mode.name) + "_us"].get<double>();
      log_sum += std::log(speed);
      worst = std::min(worst, speed);
    }
    speeds.push_back({{"mode", mode.name},
                      {"geomean", rounded(std::exp(log_sum / double(rows.size())))},
                      {"worst", rounded(worst)}});
  }
  return {{"shapes", rows}, {"speed_against_cublaslt", speeds}};
}

}  // namespace

Json decode_suite(const Settings& settings) { return run_shapes(llama_shapes({1, 16}), settings); }

Json mid_suite(const Settings& settings) { return run_shapes(llama_shapes({64, 128}), settings); }

Json large_suite(const Settings& settings) {
  std::vector<Shape> shapes = llama_shapes({512, 4096});
  shapes.insert(shapes.end(), {{2048, 2048, 2048}, {8192, 8192, 8192}});
  return run_shapes(shapes, settings);
}

}  // namespace tilejit::bench
