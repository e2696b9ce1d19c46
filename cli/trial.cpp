#include "cli/trial.hpp"

#include <nlohmann/json.hpp>

#include "bench/harness/data.hpp"
#include "bench/harness/report.hpp"
#include "cli/problems.hpp"
#include "codegen/refuse.hpp"

namespace tilejit::cli {

namespace {

Json gemm_trial(const Runtime& runtime, const Json& stated, const LaunchOptions& options) {
  if (!stated["m"].is_number())
    refuse("gemm: m is {}, but run takes one size", to_text(stated["m"]));
  const auto major = [&](const char* key) {
    return stated.contains(key) ? Major::column : Major::row;
  };
  const Gemm gemm = {
      .n = stated["n"],
      .k = stated["k"],
      .dtype = parse_dtype(stated["dtype"].get<std::string>()),
      .out_dtype = parse_dtype(stated.value("out_dtype", stated["dtype"].get<std::string>())),
      .a_major = major("a_major"),
      .b_major = major("b_major"),
      .sm_budget = stated.value("sm_budget", 0)};
  const int64_t m = stated["m"];
  const int64_t batch = stated.value("batch", 1);

  const harness::Gpu& gpu = harness::Gpu::get();
  const harness::GemmData data(gemm, m, batch);
  const Plan<GemmArgs> plan = runtime.plan(gemm);
  const auto call = [&](const GemmArgs& args) { plan.run(args, gpu.stream, options); };
  Json report = {{"gpu", gpu.name}, {"check", data.check(call).value_or("ok")}};
  if (report["check"] != "ok" || batch * m * gemm.n == 0) return report;

  const double microseconds = data.microseconds(call);
  const double outputs = double(batch) * double(m) * double(gemm.n);
  const double inputs = double(batch) * double(m + gemm.n) * double(gemm.k);
  const double bytes = inputs * size_of(gemm.dtype) + outputs * size_of(data.args().out.dtype());
  report["microseconds"] = harness::rounded(microseconds);
  report["tflops"] = harness::rounded(2 * outputs * double(gemm.k) / microseconds / 1e6);
  report["gb_per_second"] = harness::rounded(bytes / microseconds / 1e3);
  return report;
}

}  // namespace

Json trial(const Runtime& runtime, const Problem& problem, const LaunchOptions& options) {
  const Json stated = Json::parse(problem.json());
  if (stated["op"] == "gemm") return gemm_trial(runtime, stated, options);
  if (stated["op"] != "custom") return primitive_trial(runtime, stated, options);
  refuse("run cannot make up the operands of a user's kernel; call it from a program");
}

int run(const Arguments& arguments) {
  const Json report =
      trial(make_runtime(arguments), problem_of(arguments),
            {.overlap = !arguments.isolated, .constant_weights = arguments.constant_weights});
  harness::print_report(report, arguments.json);
  return report["check"] == "ok" ? 0 : 1;
}

}  // namespace tilejit::cli
