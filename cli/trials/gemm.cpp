#include "cli/trials/trials.hpp"
#include "codegen/base/views.hpp"
#include "verify/gemm_data.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Gemm>& stated, const LaunchOptions& options) {
  const auto& [problem, m, example] = stated;
  if (m.first != m.last) refuse("gemm: m is {}, but run takes one size", to_text(to_json(m)));
  const verify::Gpu& gpu = verify::Gpu::get();
  const auto data = verify::GemmData::for_timing(problem, m.first, example.batch);
  const verify::GemmCall call = data.call_of(runtime.plan(problem), options);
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
  report["microseconds"] = verify::rounded(microseconds);
  report["tflops"] = verify::rounded(2 * products * double(problem.k) / microseconds / 1e6);
  report["gb_per_second"] = verify::rounded(bytes / microseconds / 1e3);
  return report;
}

}  // namespace tilejit::cli
