#include "codegen/ops/attention/op.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/heads.hpp"
#include "codegen/base/shapes.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/attention/operands.hpp"
#include "codegen/ops/attention/specs.hpp"

namespace tilejit::attention {
namespace {

class AttentionKernels : public KernelSet {
 public:
  AttentionKernels(const Attention& problem, const Target& target)
      : problem_(problem),
        target_(target),
        specs_(problem, target),
        shared_bytes_(specs_.shared_bytes()) {}

  int size() const override { return 2; }

  KernelSource emit(int kernel) const override {
    return kernel == kAttend ? attend_source(problem_, target_) : merge_source(problem_, target_);
  }

  void bind(const Call& call, Launcher launch) const override {
    const Sizes sizes(problem_, call);
    AttentionParams params = params_of(call, sizes);
    const int64_t most_items = sizes.sequences * sizes.kv_heads * (sizes.spans + 1) +
                               sizes.tokens * sizes.heads / specs_.tile_rows;
    params.blocks = call.blocks_for(std::min<int64_t>(most_items, target_.sm_count));

    const bool has_only_prompts =
        !call.has("starts") && params.queries_each * params.group > specs_.tile_rows;
    const bool is_short = sizes.capacity <= kUnsplitSpans * specs_.span;
    if (!is_short && !has_only_prompts) {
      params.most_partials = int(sizes.partials());
      params.partial_sums = reinterpret_cast<float*>(call.workspace(sizes.workspace_bytes()));
      params.partial_logits =
          reinterpret_cast<Logits*>(params.partial_sums + sizes.partials() * sizes.head_size);
    }
    launch({.kernel = kAttend,
            .blocks = params.blocks,
            .threads = specs_.threads(),
            .shared_bytes = shared_bytes_,
            .overlap = call.options.overlap,
            .arguments = {&params}});
    if (params.most_partials == 0) return;

    const int64_t blocks = ceil_div(element_count(call.tensor("out")), kMergeThreads);
    launch({.kernel = kMerge,
            .blocks = call.blocks_for(std::min<int64_t>(blocks, int64_t{2} * target_.sm_count)),
            .threads = kMergeThreads,
            .overlap = call.options.overlap,
            .arguments = {&params}});
  }

  int explain(Json& report) const override {
    report.update({{"span", specs_.span}, {"shared_bytes", shared_bytes_}});
    return kAttend;
  }

 private:
  static constexpr int kAttend = 0;
  static constexpr int kMerge = 1;

  Attention problem_;
  Target target_;
  Specs specs_;
  int shared_bytes_;
};

class AttentionOp : public StatedOp<Attention> {
 public:
  explicit AttentionOp(const Statement<Attention>& statement) : StatedOp(statement) {
    const auto& [dtype, head_size, cache_dtype] = problem();
    check_16_bit("attention", dtype);
    check_cache_dtype("attention", dtype, cache_dtype);
    if (head_size != 64 && head_size != 128 && head_size != 256)
      refuse("attention: head_size is {}, but must be 64, 128 or 256", head_size);
    const auto& [context, batch, queries, heads, kv_heads] = example();
    if (std::min({context.value_or(1), batch, queries, heads, kv_heads}) < 1)
      refuse("attention: context, batch, queries, heads and kv_heads must each be 1 or more");
  }

  int64_t check(const Call& call) const override {
    check_operands(problem(), call);
    return is_empty(call.tensor("lengths")) ? 0 : extent_at(call.tensor("q"), 2);
  }

  int64_t workspace_bytes(const Call& call) const override {
    return Sizes(problem(), call).workspace_bytes();
  }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    return std::make_unique<AttentionKernels>(problem(), target);
  }
};

}  // namespace
}  // namespace tilejit::attention

std::unique_ptr<tilejit::Op> tilejit::op_of(const Statement<Attention>& statement) {
  return std::make_unique<attention::AttentionOp>(statement);
}
