#pragma once

// Measured times of GEMM kernels, which the cost models are fitted to.
//
// A file of timings has one JSON object on each line. The first gives the format's version and the
// card. Each of the others gives a problem, its M, and the microseconds of each config:
//
//     {"version":1,"card":"NVIDIA H100 80GB HBM3","target":"sm_90a:132"}
//     {"problem":{"op":"gemm","n":4096,"k":4096,"dtype":"bf16"},"m":16,"us":{"small_m_16x32x256/1x1":11.3}}

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/ops/gemm/pipeline/pipeline.hpp"
#include "tilejit/manifest.hpp"

namespace tilejit::fit {

struct Timing {
  std::shared_ptr<const gemm::Kernel> kernel;
  gemm::Schedule schedule;
  double microseconds = 0;
};

/// The ways of doing one call that were timed.
struct TimedCall {
  gemm::Work work;
  std::vector<Timing> timings;
};

/// Has the tuner time this many candidates for each problem on the GPU present, with the weights
/// declared constant. Passes each line of a file of timings to `write`.
void take_timings(const Manifest& problems, int candidates,
                  llvm::function_ref<void(const Json&)> write);

/// Keeps the timings of the pipeline of this name. Configs that the catalog no longer has are left
/// out too.
std::vector<TimedCall> read_timings(std::string_view text, std::string_view pipeline);

}  // namespace tilejit::fit
