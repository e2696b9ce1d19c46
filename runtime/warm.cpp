// Warm-up and preloading: whole manifests at once.

#include <algorithm>
#include <map>
#include <mutex>

#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"
#include "codegen/ops/table.hpp"
#include "runtime/manifest.hpp"
#include "runtime/parallel.hpp"
#include "runtime/state.hpp"
#include "runtime/stopwatch.hpp"

namespace tilejit {
namespace {

struct Job {
  KernelSource source;
  size_t problem;  ///< The index of the first problem that needs this kernel.
};

/// Lists the distinct kernels that the problems need, and records a failure for each problem whose
/// kernels cannot be generated.
std::vector<Job> jobs_of(const std::vector<Problem>& problems, const Card& card,
                         const TuningRecords& tuning, std::vector<std::string>& failures) {
  std::mutex mutex;
  std::map<std::string, Job> distinct;
  parallel_for(problems.size(), [&](size_t i) {
    failures[i] = failure_of(problems[i], [&] {
      const std::unique_ptr<Op> op = open_problem(problems[i]);
      const std::unique_ptr<KernelSet> set = tuning.kernels_of(*op, card);
      for (const int kernel : set->needed_for(op->sizes())) {
        const KernelSource source = set->emit(kernel);
        const std::string everything = source.name + '\0' + source.with_headers();
        const std::scoped_lock lock(mutex);
        size_t& first = distinct.try_emplace(everything, Job{source, i}).first->second.problem;
        first = std::min(first, i);
      }
    });
  });
  std::vector<Job> jobs;
  jobs.reserve(distinct.size());
  for (auto& [everything, job] : distinct) jobs.push_back(std::move(job));
  return jobs;
}

}  // namespace

WarmReport Runtime::warm(const Manifest& manifest, const Progress& progress) const {
  const Stopwatch stopwatch;
  const Card card = state_->card();
  const Target& target = card.target;
  const std::vector<Problem> problems = all_problems_of(manifest);
  std::vector<std::string> failures(problems.size());
  const std::vector<Job> jobs = jobs_of(problems, card, state_->engine->tuning(), failures);

  WarmReport report = {.kernels = std::ssize(jobs), .failures = manifest.refused};
  std::mutex mutex;
  int64_t done = 0;
  parallel_for(jobs.size(), [&](size_t i) {
    Engine::Fetched fetched = {};
    std::string failure = failure_of(problems[jobs[i].problem], [&] {
      fetched = state_->engine->fetch(jobs[i].source, target);
    });
    const std::scoped_lock lock(mutex);
    if (failure.empty()) {
      ++(fetched.was_compiled ? report.compiled : report.cached);
    } else {
      failures[jobs[i].problem] = std::move(failure);
    }
    if (progress) progress(++done, report.kernels);
  });
  std::erase(failures, "");
  report.failures.insert(report.failures.end(), failures.begin(), failures.end());
  const int64_t kept = std::ranges::count_if(
      jobs, [&](const Job& job) { return state_->engine->is_on_disk(job.source, target); });
  if (const int64_t lost = report.compiled + report.cached - kept; lost > 0) {
    report.failures.push_back(
        fmt::format("{} kernels are not in the cache: its folder cannot be written, or its size "
                    "limit is too small",
                    lost));
  }
  report.seconds = stopwatch.seconds();
  return report;
}

PreloadReport Runtime::preload(const Manifest& manifest) const {
  PreloadReport report = {.failures = manifest.refused};
  for (const Problem& problem : all_problems_of(manifest)) {
    const std::string failure = failure_of(problem, [&] {
      std::unique_ptr<Op> op = read_op(parse_json(problem.json()));
      const Range sizes = op->sizes();
      if (!state_->dispatcher(std::move(op))->load(sizes)) report.missing.push_back(problem);
    });
    if (!failure.empty()) report.failures.push_back(failure);
  }
  return report;
}

}  // namespace tilejit
