#include "bench/fit/fitter.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/tune/timing.hpp"

namespace tilejit::fit {
namespace {

using Vector = std::vector<double>;

/// The weight of the error that a call's timings share, against that of their differences.
constexpr double kSharedErrorWeight = 0.3;

/// A timing counts for less the slower it is than its call's fastest, since the model need only
/// know that it is slow.
std::vector<double> weights_of(const TimedCall& call) {
  constexpr double kPower = 6;
  const double fastest = std::ranges::min(call.timings, {}, &Timing::microseconds).microseconds;
  std::vector<double> weights;
  weights.reserve(call.timings.size());
  for (const Timing& timing : call.timings)
    weights.push_back(std::pow(fastest / timing.microseconds, kPower));
  return weights;
}

/// Changing a constant by a factor of e costs as much as one timing that is off by this much.
constexpr double kPullToStart = 0.1;

constexpr int kMostSteps = 60;

double dot(const Vector& x, const Vector& y) {
  return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
}

/// The logarithm of each estimate over its timing.
Vector errors_of(const TimedCall& call, std::span<const double> constants) {
  Vector errors;
  for (const auto& [kernel, schedule, microseconds] : call.timings)
    errors.push_back(
        std::log(kernel->estimate(schedule, call.work, constants).microseconds / microseconds));
  return errors;
}

/// The unknowns are the logarithms of the factors by which the constants change.
class LeastSquares {
 public:
  LeastSquares(std::span<const TimedCall> calls, Vector start)
      : calls_(calls), start_(std::move(start)) {}

  Vector constants_at(const Vector& unknowns) const {
    Vector constants = start_;
    for (size_t i = 0; i < constants.size(); ++i) constants[i] *= std::exp(unknowns[i]);
    return constants;
  }

  Vector residuals_at(const Vector& unknowns) const {
    const Vector constants = constants_at(unknowns);
    Vector residuals;
    for (const TimedCall& call : calls_) {
      const Vector errors = errors_of(call, constants);
      const std::vector<double> weights = weights_of(call);
      const double shared = std::inner_product(errors.begin(), errors.end(), weights.begin(), 0.0) /
                            std::reduce(weights.begin(), weights.end());
      for (size_t i = 0; i < errors.size(); ++i)
        residuals.push_back(std::sqrt(weights[i]) *
                            (errors[i] - (1 - kSharedErrorWeight) * shared));
    }
    for (const double unknown : unknowns) residuals.push_back(kPullToStart * unknown);
    return residuals;
  }

  /// One step of Levenberg and Marquardt's method, with derivatives by finite differences.
  Vector step_from(Vector unknowns, double damping) const {
    constexpr double kNudge = 1e-6;
    const Vector residuals = residuals_at(unknowns);
    std::vector<Vector> slopes;
    for (double& unknown : unknowns) {
      unknown += kNudge;
      Vector& slope = slopes.emplace_back(residuals_at(unknowns));
      unknown -= kNudge;
      for (size_t i = 0; i < slope.size(); ++i) slope[i] = (slope[i] - residuals[i]) / kNudge;
    }
    std::vector<Vector> equations(slopes.size());
    for (size_t i = 0; i < slopes.size(); ++i) {
      for (const Vector& other : slopes) equations[i].push_back(dot(slopes[i], other));
      equations[i][i] += damping;
      equations[i].push_back(dot(slopes[i], residuals));
    }
    eliminate(equations);
    for (size_t i = 0; i < unknowns.size(); ++i)
      unknowns[i] -= equations[i].back() / equations[i][i];
    return unknowns;
  }

 private:
  /// Makes a system diagonal. It is positive definite, so it needs no pivoting.
  static void eliminate(std::vector<Vector>& equations) {
    for (size_t i = 0; i < equations.size(); ++i) {
      for (Vector& row : equations) {
        if (&row == &equations[i]) continue;
        const double factor = row[i] / equations[i][i];
        for (size_t j = 0; j < row.size(); ++j) row[j] -= factor * equations[i][j];
      }
    }
  }

  std::span<const TimedCall> calls_;
  Vector start_;
};

}  // namespace

Score score_of(std::span<const TimedCall> calls, std::span<const double> constants) {
  Vector sizes;
  double losses = 0;
  for (const TimedCall& call : calls) {
    for (const double error : errors_of(call, constants))
      sizes.push_back(std::abs(std::expm1(error)));
    const Timing& chosen = *std::ranges::min_element(call.timings, {}, [&](const Timing& timing) {
      return timing.kernel->estimate(timing.schedule, call.work, constants).microseconds;
    });
    const Timing& fastest = *std::ranges::min_element(call.timings, {}, &Timing::microseconds);
    losses += std::log(chosen.microseconds / fastest.microseconds);
  }
  return {median(sizes), std::expm1(losses / double(calls.size()))};
}

std::vector<double> fitted(std::span<const TimedCall> calls, std::vector<double> constants) {
  Vector best(constants.size());
  const LeastSquares problem(calls, std::move(constants));
  const auto loss_at = [&](const Vector& unknowns) {
    const Vector residuals = problem.residuals_at(unknowns);
    return dot(residuals, residuals);
  };
  double damping = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    const Vector next = problem.step_from(best, damping);
    const double gain = 1 - loss_at(next) / loss_at(best);
    damping *= gain > 0 ? 0.3 : 4;
    if (gain > 0) best = next;
    if (gain >= 0 && gain < 1e-5) break;
  }
  return problem.constants_at(best);
}

}  // namespace tilejit::fit
