#pragma once

#include <string_view>

#include "codegen/gemm/config.hpp"
#include "codegen/gemm/specs.hpp"

namespace tilejit::gemm {

struct Estimate {
  double microseconds = 0;
  std::string_view limit;  ///< The resource that takes longest.
};

Estimate estimate(const Footprint& kernel, const Schedule& schedule, const Work& work);

/// The launch that adds up the parts of a split K.
double summing_microseconds(int64_t outputs, int parts);

}  // namespace tilejit::gemm
