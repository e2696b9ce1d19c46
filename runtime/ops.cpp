// The typed entry points. Each only packs its arguments for a Dispatcher.

#include <nlohmann/json.hpp>

#include "codegen/ops/gemm/problem/infer.hpp"
#include "codegen/ops/open.hpp"
#include "codegen/ops/table.hpp"
#include "runtime/one_shot.hpp"
#include "runtime/state.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {
namespace {

Operands operands_of(Operands operands) { return operands; }

}  // namespace

template <class Args>
void Plan<Args>::prepare(Range sizes) const {
  dispatcher_->prepare(sizes);
}

template <class Args>
void Plan<Args>::run(const Args& args, Stream stream, const LaunchOptions& options) const {
  dispatcher_->run(operands_of(args), stream, options);
}

template <class Args>
int64_t Plan<Args>::workspace_bytes(const Args& args) const {
  return dispatcher_->workspace_bytes(operands_of(args));
}

template <class Typed>
Plan<typename Typed::Args> Runtime::plan(const Typed& problem) const {
  if constexpr (std::is_same_v<Typed, Problem>) {
    const Json stated = parse_json(problem.json());
    refuse_if_open(stated);
    std::unique_ptr<Op> op = read_op(stated);
    const Range sizes = op->sizes();
    return {state_->dispatcher(std::move(op)), sizes};
  } else if constexpr (std::is_same_v<Typed, Custom>) {
    // A user's kernel is not looked up by its fields, because the files that it names may have
    // changed since the last plan.
    return {state_->dispatcher(make_op(problem)), kEverySize};
  } else {
    const auto make = [&] { return state_->dispatcher(make_op(problem)); };
    return {state_->by_fields.get(plan_key_of(problem).view(), make), kEverySize};
  }
}

template class Plan<Operands>;
template Plan<Operands> Runtime::plan(const Problem&) const;
template Plan<Operands> Runtime::plan(const Custom&) const;

#define TILEJIT_PLAN(Typed)         \
  template class Plan<Typed::Args>; \
  template Plan<Typed::Args> Runtime::plan(const Typed&) const;
TILEJIT_FOR_EACH_OP(TILEJIT_PLAN)

void Runtime::gemm(const GemmArgs& args, Stream stream, const LaunchOptions& options) const {
  const Gemm problem = gemm::infer_problem(args);
  if (!args.scaling && !gemm::has_scaled_inputs(problem)) {
    plan(problem).run(args, stream, options);
    return;
  }
  GemmArgs settled = args;
  plan_one_shot(*this, problem, settled, stream, options).run(settled, stream, options);
}

void Runtime::copy(const Tensor& src, const Tensor& dst, Stream stream,
                   const LaunchOptions& options) const {
  plan(Copy{src.dtype(), dst.dtype()}).run({src, dst}, stream, options);
}

void Runtime::fill(const Tensor& out, const Pattern& pattern, Stream stream,
                   const LaunchOptions& options) const {
  plan(Fill{out.dtype(), pattern}).run({out, pattern}, stream, options);
}

void Runtime::scan(const Scan& problem, const ScanArgs& args, Stream stream,
                   const LaunchOptions& options) const {
  plan(problem).run(args, stream, options);
}

void Runtime::sort(const Sort& problem, const SortArgs& args, Stream stream,
                   const LaunchOptions& options) const {
  plan(problem).run(args, stream, options);
}

void Runtime::quantize(const Quantize& problem, const QuantizeArgs& args, Stream stream,
                       const LaunchOptions& options) const {
  plan(problem).run(args, stream, options);
}

void Runtime::moe(const Moe& problem, const MoeArgs& args, Stream stream,
                  const LaunchOptions& options) const {
  plan(problem).run(args, stream, options);
}

}  // namespace tilejit
