// The typed entry points. Each only packs its arguments for a Dispatcher.

#include <array>

#include "codegen/gemm/op.hpp"
#include "codegen/gemm/operands.hpp"
#include "runtime/state.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {
namespace {

std::array<const Tensor*, 3> operands_of(const GemmArgs& args) {
  return {&args.a, &args.b, &args.out};
}

ProblemKey key_of(const Gemm& p) {
  return {"gemm",
          {p.n, p.k, int64_t(p.dtype), int64_t(p.out_dtype.value_or(p.dtype)), int64_t(p.a_major),
           int64_t(p.b_major), p.sm_budget}};
}

}  // namespace

template <class Args>
void Plan<Args>::prepare(Range sizes) const {
  dispatcher_->prepare(sizes);
}

template <class Args>
void Plan<Args>::run(const Args& args, Stream stream, const LaunchOptions& options) const {
  dispatcher_->run({operands_of(args), options}, stream);
}

template class Plan<GemmArgs>;

GemmPlan Runtime::plan(const Gemm& problem) const {
  return GemmPlan(state_->dispatcher(key_of(problem), [&] { return gemm::make_op(problem); }));
}

void Runtime::gemm(const GemmArgs& args, Stream stream, const LaunchOptions& options) const {
  plan(gemm::infer_problem(args)).run(args, stream, options);
}

}  // namespace tilejit
