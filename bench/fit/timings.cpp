#include "bench/fit/timings.hpp"

#include <llvm/ADT/StringExtras.h>

#include "codegen/ops/gemm/problem/schema.hpp"
#include "codegen/ops/gemm/select/selector.hpp"
#include "tilejit/runtime.hpp"
#include "verify/gpu.hpp"
#include "verify/scratch.hpp"

namespace tilejit::fit {
namespace {

constexpr int kVersion = 1;

Target target_in(const Json& heading) {
  const Fields fields(heading, "timings", {"version", "card", "target"});
  if (fields.integer("version") != kVersion) fields.reject("version", std::to_string(kVersion));
  const Target stated = parse_target(fields.text("target"));
  return identify_target(stated.sm, stated.sm_count, fields.text("card"));
}

TimedCall call_in(const Json& line, const Target& target, std::string_view pipeline) {
  const Fields fields(line, "timings", {"problem", "m", "us"});
  Json stated = fields.object("problem");
  stated["m"] = fields.integer("m");
  const auto [problem, m, example] = read_statement<Gemm>(stated);
  if (m.first < 1 || problem.n < 1) refuse("timings: the output is empty");
  const gemm::Selector selector(problem, gemm::variant_of(problem), target, example.batch);
  TimedCall call = {selector.work(example.batch, gemm::checked_range(m).first), {}};
  const Json times = fields.object("us");
  for (const auto& time : times.items()) {
    if (!time.value().is_number() || time.value() <= 0) fields.reject("us", "times above 0");
    const auto config = selector.find_config(time.key());
    if (!config) continue;
    const auto& kernel = selector.kernels()[config->first];
    if (kernel->pipeline().description().name != pipeline) continue;
    call.timings.push_back({kernel, kernel->schedule(config->second, call.work), time.value()});
  }
  return call;
}

}  // namespace

void take_timings(const Manifest& problems, int candidates,
                  llvm::function_ref<void(const Json&)> write) {
  const verify::Gpu& gpu = verify::Gpu::get();
  write({{"version", kVersion}, {"card", gpu.name}, {"target", gpu.target.name()}});
  const auto keep = [&](LogLevel /*level*/, std::string_view message) {
    constexpr std::string_view kTimed = "timed ";
    if (!message.starts_with(kTimed)) return;
    const Json logged = parse_json(message.substr(kTimed.size()));
    Json line = {{"problem", logged["problem"]}, {"m", logged["size"]}};
    for (const Json& timing : logged["timings"])
      line["us"][timing["config"].get<std::string>()] = timing["us"];
    write(line);
  };
  // The tuner passes over sizes that have a record, so it gets an empty cache.
  const verify::ScratchFolder cache;
  const Runtime runtime({.cache_dir = cache.path(), .log = keep});
  const TuneReport report =
      runtime.tune(problems, {.candidates = candidates, .constant_weights = true});
  if (!report.failures.empty()) fail(ErrorCode::driver_failed, "{}", report.failures.front());
}

std::vector<TimedCall> read_timings(std::string_view text, std::string_view pipeline) {
  std::optional<Target> target;
  std::vector<TimedCall> calls;
  int number = 0;
  for (const llvm::StringRef line : llvm::split({text.data(), text.size()}, '\n')) {
    ++number;
    if (line.trim().empty()) continue;
    with_context(fmt::format("line {}", number), [&] {
      const Json object = parse_json(line.str());
      if (!target) {
        target = target_in(object);
      } else if (TimedCall call = call_in(object, *target, pipeline); !call.timings.empty()) {
        calls.push_back(std::move(call));
      }
    });
  }
  return calls;
}

}  // namespace tilejit::fit
