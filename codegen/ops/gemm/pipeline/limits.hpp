#pragma once

// A cost model lists the resources that may bound a kernel.

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>

namespace tilejit::gemm {

struct Limit {
  double cycles;
  std::string_view name;
};

/// A little more than the tightest, the more so the closer the others come to it.
inline Limit combined(std::span<const Limit> limits, double overlap) {
  const Limit tightest = std::ranges::max(limits, {}, &Limit::cycles);
  double sum = 0;
  for (const Limit& limit : limits)
    sum += std::pow(limit.cycles / std::max(tightest.cycles, 1.0), overlap);
  return {tightest.cycles * std::pow(sum, 1 / overlap), tightest.name};
}

}  // namespace tilejit::gemm
