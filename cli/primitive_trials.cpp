// `tilejit run` for every op but the GEMM.

#include <nlohmann/json.hpp>

#include "bench/harness/report.hpp"
#include "bench/harness/trials.hpp"
#include "cli/trial.hpp"
#include "codegen/fill/patterns.hpp"
#include "codegen/moe/op.hpp"
#include "codegen/refuse.hpp"
#include "codegen/scan/specs.hpp"

namespace tilejit::cli {
namespace {

template <class Problem, class Args>
Json report_of(const Runtime& runtime, const Problem& problem, const harness::Trial<Args>& trial,
               const LaunchOptions& options) {
  const auto call = [&, plan = runtime.plan(problem)](const Args& args) {
    plan.run(args, harness::Gpu::get().stream, options);
  };
  Json report = {{"gpu", harness::Gpu::get().name}, {"check", trial.check(call).value_or("ok")}};
  if (report["check"] != "ok" || trial.bytes == 0) return report;
  const double microseconds = trial.microseconds(call);
  report["microseconds"] = harness::rounded(microseconds);
  report["gb_per_second"] = harness::rounded(double(trial.bytes) / microseconds / 1e3);
  return report;
}

Json moe_report(const Runtime& runtime, const Json& stated, const LaunchOptions& options) {
  const Json& tokens = stated["tokens"];
  if (!tokens.is_number() || tokens == 0)
    refuse("moe: tokens is {}, but run takes one count of 1 or more", to_text(tokens));
  const Moe problem = moe::problem_of(stated);
  return report_of(runtime, problem, harness::moe_trial(runtime, problem, tokens), options);
}

}  // namespace

Json primitive_trial(const Runtime& runtime, const Json& stated, const LaunchOptions& options) {
  const std::string op = stated["op"];
  if (op == "moe") return moe_report(runtime, stated, options);
  const char* size = op == "sort" || op == "fill" ? "length" : "shape";
  if (!stated.contains(size)) {
    refuse("{}: run needs a size, such as {}={}", op, size,
           op == "quantize" ? "16,4096" : "1048576");
  }
  const auto dtype_at = [&](const char* key) -> std::optional<DType> {
    if (!stated.contains(key)) return std::nullopt;
    return parse_dtype(stated[key].get<std::string>());
  };
  const auto coord_at = [&](const char* key) {
    return Coord(stated.value(key, std::vector<int64_t>()));
  };
  const DType dtype = parse_dtype(stated["dtype"].get<std::string>());

  if (op == "copy") {
    const Copy problem = {dtype, dtype_at("out_dtype")};
    return report_of(runtime, problem,
                     harness::copy_trial(problem, coord_at("shape"), coord_at("permute")), options);
  }
  if (op == "scan") {
    const auto combine = std::ranges::find(scan::kOperators, stated.value("combine", "sum")) -
                         scan::kOperators.begin();
    const Scan problem = {dtype,
                          dtype_at("out_dtype"),
                          dtype_at("accumulator"),
                          static_cast<Scan::Operator>(combine),
                          stated.value("body", ""),
                          stated.value("split", Scan().split)};
    return report_of(
        runtime, problem,
        harness::scan_trial(runtime, problem, coord_at("shape"), stated.contains("exclusive")),
        options);
  }
  if (op == "quantize") {
    const Quantize problem = {dtype, stated["scaling"] == "row" ? Scaling::row : Scaling::block};
    return report_of(runtime, problem, harness::quantize_trial(problem, coord_at("shape")),
                     options);
  }
  if (op == "sort") {
    Sort problem = {dtype, dtype_at("value_dtype"), stated.contains("descending")};
    if (stated.contains("max_key")) problem.max_key = stated["max_key"].get<uint64_t>();
    return report_of(runtime, problem, harness::sort_trial(runtime, problem, stated["length"]),
                     options);
  }
  const std::array<Pattern, 4> examples = {Uniform{1}, Cyclic{dtype == DType::boolean ? 2 : 100},
                                           Normal{1}, Constant{1}};
  const Fill problem = {
      dtype, examples[std::ranges::find(fill::kKinds, stated["pattern"].get<std::string>()) -
                      fill::kKinds.begin()]};
  return report_of(runtime, problem, harness::fill_trial(problem, stated["length"]), options);
}

}  // namespace tilejit::cli
