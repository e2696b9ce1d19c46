// The autotuner.

#include "runtime/tune/tune.hpp"
#include "runtime/manifest.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"
#include "codegen/ops/open.hpp"
#include "runtime/context.hpp"
#include "runtime/parallel.hpp"
#include "runtime/state.hpp"
#include "runtime/stopwatch.hpp"
#include "runtime/tune/timing.hpp"
#include "runtime/tune/trial.hpp"

namespace tilejit {
namespace {

constexpr int kMostCandidates = 256;
constexpr int kDuelRounds = 5;

/// One bucket of one part, and the size at which it is timed.
struct Point {
  const Problem* problem;
  const Tunable* part;
  Range bucket;
  int64_t size;
};

/// The sort key that decides which buckets are timed first: powers of two, then the sizes half way
/// between them, and so on. A short time budget then still covers every range coarsely.
std::tuple<int, int64_t, const Problem*> urgency_of(const Point& point) {
  const auto size = static_cast<uint64_t>(point.size);
  return {static_cast<int>(std::bit_width(size)) - std::countr_zero(size), point.size,
          point.problem};
}

double to_nanoseconds(double microseconds) { return std::round(microseconds * 1000) / 1000; }

class Tuner {
 public:
  Tuner(std::shared_ptr<Engine> engine, const TuneOptions& options, TuneReport& report)
      : engine_(std::move(engine)), options_(options), report_(report) {}

  /// Adds those of a problem's buckets that have no record yet.
  void add_points(const Problem& problem, std::vector<Point>& points) {
    const std::unique_ptr<Op> op = open_problem(problem);
    std::map<const Tunable*, std::vector<Range>> recorded;
    sets_.emplace_back(op->kernels(card_.target))
        ->visit_tunable(op->sizes(), [&](Tunable& part, Range sizes) {
          if (!recorded.contains(&part)) recorded[&part] = engine_->tuning().adopt(part, card_);
          for (int64_t first = std::max<int64_t>(sizes.first, 1); first <= sizes.last;) {
            const Range bucket = part.bucket_of(first);
            const int64_t size = std::min(part.usual_size(first), sizes.last);
            first = bucket.last + 1;
            if (!seen_.emplace(to_text(part.identity()), bucket.first).second) continue;
            if (llvm::is_contained(recorded[&part], bucket)) {
              ++report_.known;
            } else {
              points.push_back({&problem, &part, bucket, size});
            }
          }
        });
  }

  void tune(const Point& point) {
    std::vector<Contender> contenders = point.part->contenders(point.size, options_.candidates);
    std::vector<std::unique_ptr<Dispatcher>> ways(contenders.size());
    parallel_for(ways.size(), [&](size_t i) {
      ways[i] = Trial::compiled(engine_, std::move(contenders[i].op), card_.target);
    });
    const Trial trial(engine_, point.part->trial_operands(point.size),
                      {.constant_weights = options_.constant_weights});
    const std::vector<double> times = time_each(point, trial, contenders, ways);
    const auto best = std::ranges::min_element(times) - times.begin();

    // The lowest of many noisy timings is biased low. So the best candidate is timed again,
    // alternating with the default, and is kept only if it wins that comparison too.
    TunedChoice choice = {point.bucket, "", to_nanoseconds(times.front())};
    if (is_clearly_faster({times[best]}, {times.front()})) {
      std::vector<double> defaults;
      std::vector<double> rivals;
      for (int round = 0; round < kDuelRounds; ++round) {
        defaults.push_back(trial.microseconds(*ways.front()));
        rivals.push_back(trial.microseconds(*ways[best]));
      }
      if (is_clearly_faster(rivals, defaults)) {
        choice = {point.bucket, contenders[best].config, to_nanoseconds(median(defaults)),
                  to_nanoseconds(median(rivals))};
      }
    }
    engine_->tuning().add(*point.part, card_, choice);
    ++report_.timed;
    report_.improved += choice.config.empty() ? 0 : 1;
  }

 private:
  /// Times each candidate. One whose output differs from the default's in any bit is reported as a
  /// failure, and gets an infinite time so that it is never chosen.
  std::vector<double> time_each(const Point& point, const Trial& trial,
                                const std::vector<Contender>& contenders,
                                const std::vector<std::unique_ptr<Dispatcher>>& ways) {
    const uint64_t right = trial.checksum(*ways.front());
    std::vector<double> times(ways.size(), HUGE_VAL);
    Json timings = Json::array();
    for (size_t i = 0; i < ways.size(); ++i) {
      if (i > 0 && trial.checksum(*ways[i]) != right) {
        report_.failures.push_back(fmt::format(
            "{:.120}: at size {}, {} gives other bits than {}, so it is not used",
            point.problem->json(), point.size, contenders[i].config, contenders.front().config));
        continue;
      }
      times[i] = trial.microseconds(*ways[i]);
      timings.push_back({{"config", contenders[i].config},
                         {"model_us", to_nanoseconds(contenders[i].model_microseconds)},
                         {"us", to_nanoseconds(times[i])}});
    }
    const Json line = {
        {"problem", point.part->identity()}, {"size", point.size}, {"timings", timings}};
    engine_->log().write(LogLevel::debug, "timed " + to_text(line));
    return times;
  }

  std::shared_ptr<Engine> engine_;
  const TuneOptions& options_;
  TuneReport& report_;
  ContextScope context_;
  Card card_ = card_of(context_.device());
  std::vector<std::unique_ptr<KernelSet>> sets_;
  std::set<std::pair<std::string, int64_t>> seen_;
};

}  // namespace

bool is_clearly_faster(const std::vector<double>& times, const std::vector<double>& defaults) {
  return median(times) < 0.99 * median(defaults) &&
         std::ranges::max(times) < std::ranges::min(defaults);
}

TuneReport Runtime::tune(const Manifest& manifest, const TuneOptions& options,
                         const Progress& progress) const {
  if (!(options.seconds > 0)) refuse("tune: seconds is {}, but must be above 0", options.seconds);
  if (options.candidates < 2 || options.candidates > kMostCandidates)
    refuse("tune: candidates is {}, but must be 2 to {}", options.candidates, kMostCandidates);
  if (const auto& named = state_->named_target; named && *named != target_of(default_device())) {
    refuse("tune: the target is {}, but only the GPU present can be timed", named->name());
  }
  const Stopwatch stopwatch;
  TuneReport report = {.failures = manifest.refused};
  Tuner tuner(state_->engine, options, report);
  std::set<const Problem*> failed;
  const auto attempt = [&](const Problem& problem, llvm::function_ref<void()> work) {
    if (failed.contains(&problem)) return;
    if (std::string failure = failure_of(problem, work); !failure.empty()) {
      report.failures.push_back(std::move(failure));
      failed.insert(&problem);
    }
  };

  std::vector<Point> points;
  const std::vector<Problem> problems = all_problems_of(manifest);
  for (const Problem& problem : problems) {
    if (is_open(parse_json(problem.json()))) {
      state_->engine->log().write(LogLevel::warning, problem.json() + " has no sizes to tune");
    } else {
      attempt(problem, [&] { tuner.add_points(problem, points); });
    }
  }
  std::ranges::sort(points, {}, urgency_of);
  // The time limit is checked after each bucket, so every run times at least one.
  for (int64_t done = 0; done < std::ssize(points);) {
    const Point& point = points[done];
    attempt(*point.problem, [&] { tuner.tune(point); });
    if (++done; progress) progress(done, std::ssize(points));
    if (stopwatch.seconds() >= options.seconds) break;
  }
  report.remaining = std::ssize(points) - report.timed;
  report.seconds = stopwatch.seconds();
  return report;
}

}  // namespace tilejit
