#pragma once

#include <vector>

#include "codegen/gemm/config.hpp"
#include "codegen/gemm/specs.hpp"

namespace tilejit::gemm {

/// Every kernel that the selector may pick for a variant. The reference stays valid for good.
const std::vector<Footprint>& catalog(const Variant& variant);

}  // namespace tilejit::gemm
