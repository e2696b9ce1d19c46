#pragma once

#include <memory>

#include "codegen/gemm/config.hpp"
#include "codegen/op.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit {

/// `m` is what the problem is warmed, emitted or explained for. Calls may have others.
std::unique_ptr<Op> make_op(const Gemm& problem, Range m = {});

}  // namespace tilejit

namespace tilejit::gemm {

std::unique_ptr<Op> read(const Json& object);

/// The op with the selector overruled, for tests and for the tuner: every call
/// gets this tile and cluster.
std::unique_ptr<Op> make_pinned_op(const Gemm& problem, const Tile& tile, Cluster cluster);

}  // namespace tilejit::gemm
