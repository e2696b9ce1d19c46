#pragma once

#include <span>
#include <vector>

#include "bench/fit/timings.hpp"

namespace tilejit::fit {

/// How well a set of constants does. Both figures are fractions.
struct Score {
  double median_error = 0;  ///< Of the estimates.
  double mean_loss = 0;     ///< How much slower the model's choice is than the fastest timed.
};

Score score_of(std::span<const TimedCall> calls, std::span<const double> constants);

/// Least squares on the logarithm of time, from these constants, which stay positive. An error that
/// all the ways of doing a call share cannot change the choice, so it counts for less. A constant
/// that the timings say nothing about keeps its value.
std::vector<double> fitted(std::span<const TimedCall> calls, std::vector<double> constants);

}  // namespace tilejit::fit
