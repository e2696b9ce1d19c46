#pragma once

#include <memory>
#include <optional>

#include "codegen/gemm/specs.hpp"
#include "codegen/op.hpp"

namespace tilejit::gemm {

/// The kernel and cluster that every call gets, with the selector overruled.
struct Pin {
  Footprint kernel;
  Cluster cluster;
};

/// A problem, and the call that it is warmed or explained for.
struct Statement {
  Gemm problem;
  Range m;
  int64_t batch = 1;
  int64_t usual_batch = 1;  ///< The one that tiles are chosen for first.
  std::optional<Pin> pin = std::nullopt;
  Variant variant = variant_of(problem);
};

/// The kernels that do a call in one launch.
std::unique_ptr<KernelSet> make_kernels(const Statement& statement, const Target& target);

}  // namespace tilejit::gemm
