#include "runtime/one_shot.hpp"

#include "codegen/ops/gemm/problem/args.hpp"
#include "codegen/ops/gemm/problem/infer.hpp"
#include "runtime/dispatcher.hpp"

namespace tilejit {

struct PlanAccess {
  static Dispatcher& dispatcher_of(const Plan<GemmArgs>& plan) { return *plan.dispatcher_; }
};

Plan<GemmArgs> plan_one_shot(const Runtime& runtime, Gemm problem, GemmArgs& args, Stream stream,
                             const LaunchOptions& options) {
  const gemm::Scalings scalings = gemm::settle_scaling(args);
  if (scalings.size() > 1) {
    // Looking in the cache is slow, so it waits until no scaling has been found loaded.
    using enum Dispatcher::Search;
    for (const auto where : {loaded, cached, core}) {
      for (const Scaling scaling : scalings) {
        problem.scaling = scaling;
        Plan<GemmArgs> plan = runtime.plan(problem);
        if (PlanAccess::dispatcher_of(plan).has_kernels_for(gemm::operands_of(args), stream,
                                                            options, where))
          return plan;
      }
    }
  }
  problem.scaling = scalings.front();
  return runtime.plan(problem);
}

}  // namespace tilejit
