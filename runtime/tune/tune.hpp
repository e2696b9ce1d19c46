#pragma once

#include <vector>

namespace tilejit {

/// Whether a candidate beats the default by more than noise: its median time is at least 1% lower,
/// and its slowest time is below the default's fastest. With five timings of each, two equally fast
/// kernels meet the second condition once in 252 tries.
bool is_clearly_faster(const std::vector<double>& times, const std::vector<double>& defaults);

}  // namespace tilejit
