#include "cli/trial.hpp"

#include <nlohmann/json.hpp>

#include "bench/harness/gemm_data.hpp"
#include "bench/harness/report.hpp"
#include "cli/problems.hpp"
#include "codegen/gemm/op.hpp"
#include "codegen/gemm/operands.hpp"
#include "codegen/refuse.hpp"
#include "codegen/views.hpp"

namespace tilejit::cli {

namespace {

Json gemm_trial(const Runtime& runtime, const Json& stated, const LaunchOptions& options) {
  if (!stated["m"].is_number())
    refuse("gemm: m is {}, but run takes one size", to_text(stated["m"]));
  const Gemm problem = gemm::problem_of(stated);
  const harness::Gpu& gpu = harness::Gpu::get();
  const auto data = harness::GemmData::for_timing(problem, stated["m"], stated.value("batch", 1));
  const harness::GemmCall call = data.call_of(runtime.plan(problem), options);
  Json report = {{"gpu", gpu.name}, {"check", data.check(call).value_or("ok")}};
  const GemmArgs args = data.args();
  if (report["check"] != "ok" || is_empty(args.out)) return report;

  const double microseconds = data.microseconds(call);
  const double products = double(element_count(args.out)) * (args.b_up.rank() > 0 ? 2 : 1);
  double bytes = 0;
  for (const Operand& operand : gemm::operands_of(args)) {
    const auto* tensor = std::get_if<Tensor>(&operand.value);
    if (tensor == nullptr || tensor->rank() == 0) continue;
    bytes += double(element_count(*tensor)) * size_of(tensor->dtype());
  }
  report["microseconds"] = harness::rounded(microseconds);
  report["tflops"] = harness::rounded(2 * products * double(problem.k) / microseconds / 1e6);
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
