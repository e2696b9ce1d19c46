#pragma once

#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/state.hpp"

namespace tilejit {

/// Every kernel of each problem, for the target beside it. Each problem must be in its fixed
/// spelling.
inline std::vector<std::pair<KernelSource, Target>> sources_of(
    const std::vector<std::pair<const char*, const char*>>& problems) {
  std::vector<std::pair<KernelSource, Target>> sources;
  for (const auto& [json, target] : problems) {
    const Problem problem = Problem::from_json(json);
    EXPECT_EQ(problem.json(), json);
    const auto set = open_problem(problem)->kernels(parse_target(target));
    for (const int kernel : set->needed_for({}))
      sources.emplace_back(set->emit(kernel), parse_target(target));
  }
  return sources;
}

}  // namespace tilejit
