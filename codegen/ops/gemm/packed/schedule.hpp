#pragma once

#include "codegen/ops/gemm/packed/specs.hpp"

namespace tilejit::gemm::packed {

int blocks_in_part(const Footprint& kernel, int64_t k);

/// The stages that a thread block fills over all its tiles.
int64_t steps_of_block(const Footprint& kernel, const Schedule& schedule, const Work& work);

/// Whether a block can take only half an SM, and load most of its weights there while the previous
/// kernel is still running. A ring that short would only slow a longer stream of weights.
bool can_start_beside(const Footprint& kernel, int64_t steps);

Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work);

}  // namespace tilejit::gemm::packed
