#pragma once

// Turns the trial of an op into an entry of a comparison.

#include <nlohmann/json.hpp>

#include "bench/turns.hpp"
#include "codegen/base/refuse.hpp"
#include "verify/report.hpp"
#include "verify/scratch.hpp"
#include "verify/trials.hpp"

namespace tilejit::bench {

/// A runtime that starts cold, and the time of each of its compiles.
class Cold {
 public:
  /// tilejit's entry in a comparison, once it has passed the check.
  template <class Problem, class Args>
  Timed entry(const Problem& problem, const verify::Trial<Args>& trial,
              const char* name = "tilejit") {
    const auto call = [plan = runtime.plan(problem)](const Args& args) {
      plan.run(args, verify::Gpu::get().stream);
    };
    if (const auto wrong = trial.check(call))
      fail(ErrorCode::driver_failed, "{}: {}", tilejit::Problem(problem).json(), *wrong);
    return {name, [=] { return trial.microseconds(call); }};
  }

  Json report(const Json& rows) const {
    return {{"shapes", rows},
            {"kernels", seconds_.size()},
            {"median_compile_seconds", verify::rounded(median(seconds_))}};
  }

 private:
  verify::ScratchFolder cache_;
  std::vector<double> seconds_;
  double total_ = 0;

 public:
  // Compiles happen one at a time here, and each logs once it has been counted.
  const Runtime runtime{
      {.cache_dir = cache_.path(), .log = [this](LogLevel level, std::string_view) {
         if (level != LogLevel::info) return;
         const double total = runtime.counters().compile_seconds;
         seconds_.push_back(total - std::exchange(total_, total));
       }}};
};

/// The times, and tilejit's speed as a multiple of each other entry's.
inline Json compared(Json row, int64_t bytes, const std::vector<Timed>& entries,
                     const Settings& settings) {
  row.update(time_in_turn(entries, bytes, settings));
  for (const Timed& other : std::span(entries).subspan(1)) {
    row["against_" + other.name] =
        verify::rounded(row[other.name + "_us"].get<double>() / row["tilejit_us"].get<double>());
  }
  return row;
}

inline Timed stream_entry(int64_t bytes) {
  return {"stream", [=] { return verify::stream_microseconds(bytes); }};
}

}  // namespace tilejit::bench
