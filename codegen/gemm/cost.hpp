#pragma once

#include <string_view>

#include "codegen/gemm/config.hpp"
#include "codegen/gemm/specs.hpp"

namespace tilejit::gemm {

/// How a launch of this kernel would cover the work, which must not be empty.
Schedule make_schedule(const Footprint& kernel, Pairing pairing, const Work& work);

struct Estimate {
  double microseconds = 0;
  std::string_view limit;  ///< The resource that takes longest.
};

Estimate estimate(const Footprint& kernel, const Schedule& schedule, const Work& work);

}  // namespace tilejit::gemm
