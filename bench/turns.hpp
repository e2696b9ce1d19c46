#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/suites.hpp"

namespace tilejit::bench {

struct Timed {
  std::string name;
  std::function<double()> microseconds;
};

/// Times each entry once a round, and returns its median as NAME_us. Of entries with one name, the
/// fastest counts.
/// Each must move at least `bytes` through memory, and a time that is too short for that is
/// refused.
Json time_in_turn(const std::vector<Timed>& entries, int64_t bytes, const Settings& settings);

double geometric_mean(const std::vector<double>& ratios);

}  // namespace tilejit::bench
