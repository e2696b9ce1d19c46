#include "codegen/moe/op.hpp"

#include <nlohmann/json.hpp>

#include "codegen/composed_kernels.hpp"
#include "codegen/fields.hpp"
#include "codegen/gemm/op.hpp"
#include "codegen/moe/operands.hpp"
#include "codegen/moe/routing.hpp"
#include "codegen/moe/steps.hpp"
#include "codegen/refuse.hpp"
#include "codegen/sort/op.hpp"

namespace tilejit::moe {
namespace {

constexpr std::string_view kInGated = "moe: gate and up, as b and b_up of a GEMM";
constexpr std::string_view kInDown = "moe: down, as b of a GEMM";

/// Stands for the workspace while a call is checked: aligned, and far from all real memory.
constexpr uintptr_t kNowhere = uintptr_t{1} << 62;

Range within_limits(const Moe& problem, Range tokens) {
  return tokens == kEverySize ? Range{0, most_tokens(problem)} : tokens;
}

Range slots_of(const Moe& problem, Range tokens) {
  check_tokens(problem, tokens);
  return {tokens.first * problem.top_k, tokens.last * problem.top_k};
}

Fields fields_of(const Json& object) {
  return {object,
          "moe",
          {"op", "tokens", "hidden", "intermediate", "experts", "top_k", "dtype", "weight_dtype",
           "activation"}};
}

class MoeKernels : public ComposedKernels {
 public:
  /// There is a part for each `Step`.
  MoeKernels(Moe problem, Range tokens, const Op& gated, const Op& down, const Target& target)
      : problem_(std::move(problem)), tokens_(tokens) {
    add_part(make_op(sort_of(problem_, DType::i32))->kernels(target));
    add_part(make_op(sort_of(problem_, DType::i64))->kernels(target));
    add_part(gather_kernel(problem_));
    add_part(gated.kernels(target));
    add_part(down.kernels(target));
    add_part(combine_kernel(problem_));
  }

  void bind(const Call& call, Launcher launch) const override {
    const char* workspace = call.workspace(workspace_bytes(problem_, tokens_of(problem_, call)));
    for_each_step(
        problem_, call, reinterpret_cast<uintptr_t>(workspace),
        [&](Step step, const Call& part) { bind_part(static_cast<int>(step), part, launch); });
  }

  int explain(Json& report) const override {
    if (tokens_.first != tokens_.last || tokens_.first == 0) {
      refuse("moe: tokens is {}, but must be one count of 1 or more, since that picks the kernels",
             to_text(to_json(tokens_)));
    }
    const int gated = explain_part(static_cast<int>(Step::gated), report);
    Json down;
    report["down_kernel"] = emit(explain_part(static_cast<int>(Step::down), down)).name;
    report["workspace_bytes"] = workspace_bytes(problem_, tokens_.first);
    return gated;
  }

 private:
  std::vector<Share> shares_of(Range tokens) const override {
    const Range slots = slots_of(problem_, within_limits(problem_, tokens));
    std::vector<Share> shares;
    for (int part = 0; slots.last > 0 && part <= static_cast<int>(Step::combine); ++part)
      shares.push_back({part, slots});
    return shares;
  }

  Moe problem_;
  Range tokens_;
};

class MoeOp : public Op {
 public:
  MoeOp(const Moe& problem, Range tokens) : problem_(problem), tokens_(tokens) {
    check_problem(problem);
    const Range slots = slots_of(problem, tokens);
    gated_ = with_context("moe", [&] { return make_op(gated_of(problem), slots); });
    down_ = with_context("moe", [&] { return make_op(down_of(problem), slots); });
  }

  Json to_json() const override { return entry_for(tokens_); }

  Json entry_for(Range tokens) const override {
    Json object = {{"op", "moe"},
                   {"tokens", tilejit::to_json(within_limits(problem_, tokens))},
                   {"hidden", problem_.hidden},
                   {"intermediate", problem_.intermediate},
                   {"experts", problem_.experts},
                   {"top_k", problem_.top_k},
                   {"dtype", name_of(problem_.dtype)}};
    if (is_fp8(problem_)) object["weight_dtype"] = name_of(weight_dtype_of(problem_));
    if (problem_.activation != Moe().activation) object["activation"] = problem_.activation;
    return object;
  }

  Range sizes() const override { return tokens_; }

  int64_t workspace_bytes(const Call& call) const override {
    return moe::workspace_bytes(problem_, tokens_of(problem_, call));
  }

  int64_t check(const Call& call) const override {
    check_operands(problem_, call);
    call.check_workspace(workspace_bytes(call));
    for_each_step(problem_, call, kNowhere, [&](Step step, const Call& part) {
      if (step == Step::gated) with_context(kInGated, [&] { gated_->check(part); });
      if (step == Step::down) with_context(kInDown, [&] { down_->check(part); });
    });
    return tokens_of(problem_, call);
  }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    if (is_fp8(problem_) && !target.is_hopper()) {
      refuse("moe: weight_dtype is e4m3, which needs a Hopper GPU (sm_90a), but the target is {}",
             target.architecture());
    }
    return std::make_unique<MoeKernels>(problem_, tokens_, *gated_, *down_, target);
  }

 private:
  Moe problem_;
  Range tokens_;
  std::unique_ptr<Op> gated_;
  std::unique_ptr<Op> down_;
};

}  // namespace

Moe problem_of(const Json& object) {
  const Fields fields = fields_of(object);
  Moe problem = {.hidden = fields.integer("hidden"),
                 .intermediate = fields.integer("intermediate"),
                 .experts = fields.integer("experts"),
                 .top_k = fields.integer("top_k"),
                 .dtype = fields.dtype("dtype")};
  problem.weight_dtype = fields.dtype("weight_dtype", problem.dtype);
  problem.activation = fields.text("activation", problem.activation);
  return problem;
}

std::unique_ptr<Op> read(const Json& object) {
  const Range tokens = fields_of(object).range("tokens");
  return make_op(problem_of(object), tokens);
}

}  // namespace tilejit::moe

std::unique_ptr<tilejit::Op> tilejit::make_op(const Moe& problem, Range tokens) {
  return std::make_unique<moe::MoeOp>(problem, tokens);
}
