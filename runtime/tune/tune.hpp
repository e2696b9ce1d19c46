#pragma once

#include <vector>

namespace tilejit {

/// Whether times taken in turn with the default's show more than noise: they are 1% lower, and even
/// the slowest is faster than its fastest. Of five each, chance does that once in 252.
bool is_clearly_faster(const std::vector<double>& times, const std::vector<double>& defaults);

}  // namespace tilejit
