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
Json time_in_turn(const std::vector<Timed>& entries, const Settings& settings);

}  // namespace tilejit::bench
