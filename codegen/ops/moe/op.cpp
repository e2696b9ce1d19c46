#include "codegen/ops/moe/op.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "codegen/base/composed_kernels.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/ops/conform/op.hpp"
#include "codegen/ops/gemm/op.hpp"
#include "codegen/ops/gemm/select/catalog.hpp"
#include "codegen/ops/gemm/select/kernels.hpp"
#include "codegen/ops/moe/activation.hpp"
#include "codegen/ops/moe/operands.hpp"
#include "codegen/ops/moe/problem.hpp"
#include "codegen/ops/moe/routing.hpp"
#include "codegen/ops/moe/steps.hpp"
#include "codegen/ops/quantize/op.hpp"
#include "codegen/ops/sort/op.hpp"
#include "templates/moe/params.cuh"

namespace tilejit::moe {
namespace {

constexpr std::string_view kInGated = "moe: gate and up, as b and b_up of a GEMM";
constexpr std::string_view kInUp = "moe: up, as b of a GEMM";
constexpr std::string_view kInDown = "moe: down, as b of a GEMM";

/// A dummy address for the workspace while a call is checked. It is aligned, and far from real
/// memory.
constexpr uintptr_t kNowhere = uintptr_t{1} << 62;

Range token_range(const Moe& problem, Range tokens) {
  return tokens == kEverySize ? Range{0, most_tokens(problem)} : tokens;
}

Range slots_of(const Moe& problem, Range tokens) {
  check_tokens(problem, tokens);
  return {tokens.first * problem.top_k, tokens.last * problem.top_k};
}

class MoeKernels : public ComposedKernels {
 public:
  /// There is a part for each `Step`.
  MoeKernels(Moe problem, Range tokens, const Op& up, const Op& down, const Target& target)
      : problem_(std::move(problem)), tokens_(tokens) {
    add_part(make_op(sort_of(problem_, DType::i32))->kernels(target));
    add_part(make_op(sort_of(problem_, DType::i64))->kernels(target));
    add_part(gather_kernel(problem_));
    add_part(up.kernels(target));
    add_part(make_op(quantize_of(problem_))->kernels(target));
    add_part(down.kernels(target));
    add_part(combine_kernel(problem_));
    if (!takes_lone_tokens(problem_)) return;
    for (const Gemm& grouped : {up_of(problem_), down_of(problem_)}) {
      add_part(gemm::selected_kernels({for_lone_token(grouped), {1, 1}, {problem_.top_k}}, target,
                                      problem_.top_k));
    }
  }

  void bind(const Call& call, Launcher launch) const override {
    const char* workspace = call.workspace(workspace_bytes(problem_, tokens_of(problem_, call)));
    (has_lone_token(problem_, call) ? for_each_lone_step : for_each_sorted_step)(
        problem_, call, reinterpret_cast<uintptr_t>(workspace),
        [&](Step step, const Call& part) { bind_part(static_cast<int>(step), part, launch); });
  }

  int explain(Json& report) const override {
    if (tokens_.first != tokens_.last || tokens_.first == 0) {
      refuse("moe: tokens is {}, but must be one count of 1 or more, since that picks the kernels",
             to_text(to_json(tokens_)));
    }
    const bool is_lone = tokens_.first == 1 && takes_lone_tokens(problem_);
    const int up = explain_part(static_cast<int>(is_lone ? Step::lone_up : Step::up), report);
    Json down;
    report["down_kernel"] =
        emit(explain_part(static_cast<int>(is_lone ? Step::lone_down : Step::down), down)).name;
    report["workspace_bytes"] = workspace_bytes(problem_, tokens_.first);
    return up;
  }

 private:
  std::vector<Share> shares_of(Range tokens) const override {
    const Range slots = slots_of(problem_, token_range(problem_, tokens));
    std::vector<Share> shares;
    const auto add = [&](Step step, Range sizes) {
      shares.push_back({static_cast<int>(step), sizes});
    };
    if (slots.last == 0) return shares;
    if (slots.last > kFewSlots) {
      for (const Step sort : {Step::sort_i32, Step::sort_i64})
        add(sort, {std::max<int64_t>(slots.first, kFewSlots + 1), slots.last});
    }
    for (const Step step : {Step::gather, Step::up, Step::down, Step::combine}) add(step, slots);
    if (has_row_scales(problem_)) add(Step::quantize, slots);
    if (slots.first <= problem_.top_k && takes_lone_tokens(problem_)) {
      for (const Step step : {Step::lone_up, Step::lone_down}) add(step, {1, 1});
    }
    return shares;
  }

  Moe problem_;
  Range tokens_;
};

class MoeOp : public StatedOp<Moe> {
 public:
  explicit MoeOp(const Statement<Moe>& statement) : StatedOp(statement) {
    check_problem(problem());
    const Range slots = slots_of(problem(), statement.sizes);
    up_ = with_context("moe", [&] { return make_op(up_of(problem()), slots); });
    down_ = with_context("moe", [&] { return make_op(down_of(problem()), slots); });
  }

  int64_t workspace_bytes(const Call& call) const override {
    return moe::workspace_bytes(problem(), tokens_of(problem(), call));
  }

  int64_t check(const Call& call) const override {
    check_operands(problem(), call);
    call.check_workspace(workspace_bytes(call));
    // A lone token's GEMMs ask nothing more of the operands than these do.
    for_each_sorted_step(problem(), call, kNowhere, [&](Step step, const Call& part) {
      if (step == Step::up)
        with_context(has_gate(problem()) ? kInGated : kInUp, [&] { up_->check(part); });
      if (step == Step::down) with_context(kInDown, [&] { down_->check(part); });
    });
    return tokens_of(problem(), call);
  }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    if (const auto gpu = gemm::gpu_needed_for(gemm::variant_of(up_of(problem())), target)) {
      refuse("moe: weight_dtype is {}, which needs {}, but the target is {}",
             weight_format_of(problem()).element.name, *gpu, target.architecture());
    }
    return std::make_unique<MoeKernels>(problem(), sizes(), *up_, *down_, target);
  }

 private:
  Range within_limits(Range tokens) const override { return token_range(problem(), tokens); }

  std::unique_ptr<Op> up_;
  std::unique_ptr<Op> down_;
};

std::vector<conform::Need> needs_of(const Moe& problem) {
  using enum conform::Need::Kind;
  std::vector<conform::Need> needs = {{"expert_ids", packed_i32_or_i64}, {"router_weights", f32}};
  if (!row_format_of(problem).is_scaled()) return needs;
  for (const Projection& projection : projections_of(problem)) {
    needs.push_back({std::string(projection.weights), aligned_rows});
    needs.push_back({std::string(projection.scales), f32});
  }
  return needs;
}

}  // namespace

}  // namespace tilejit::moe

std::unique_ptr<tilejit::Op> tilejit::op_of(const Statement<Moe>& statement) {
  auto op = std::make_unique<moe::MoeOp>(statement);
  return conform::conforming(std::move(op), moe::needs_of(statement.problem));
}
