#pragma once

#include "codegen/ops/gemm/packed/specs.hpp"

namespace tilejit::gemm::packed {

KernelSource emit_source(const Footprint& kernel, std::string_view formula);

}  // namespace tilejit::gemm::packed
