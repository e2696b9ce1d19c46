#pragma once

#include "codegen/gemm/config.hpp"
#include "codegen/gemm/operands.hpp"
#include "codegen/gemm/specs.hpp"
#include "codegen/op.hpp"

namespace tilejit::gemm {

/// A checked call, and what was chosen for it.
struct Binding {
  const Gemm& problem;
  const Variant& variant;
  const Call& call;
  const CallMatrices& operands;
  const Work& work;
  int kernel;
  const Footprint& footprint;
  const Schedule& schedule;
};

void bind(const Binding& binding, Launcher launcher);

}  // namespace tilejit::gemm
