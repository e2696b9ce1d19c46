#include "codegen/gemm/op.hpp"

#include <nlohmann/json.hpp>

#include "codegen/fields.hpp"
#include "codegen/gemm/kernels.hpp"
#include "codegen/gemm/operands.hpp"
#include "codegen/gemm/quantize_later.hpp"
#include "codegen/gemm/split_k.hpp"
#include "codegen/refuse.hpp"

namespace tilejit::gemm {
namespace {

class GemmOp : public Op {
 public:
  explicit GemmOp(Statement statement) : statement_(std::move(statement)) {
    checked_range(statement_.m);
    check_extent("batch", statement_.batch);
    if (statement_.variant.is_grouped() && statement_.batch != 1) {
      refuse("gemm: batch is {}, but groups take no batch", statement_.batch);
    }
    check_spans(statement_.problem, statement_.batch, statement_.m.first);
  }

  Json to_json() const override {
    Json object = entry_for(statement_.m);
    if (statement_.batch != 1) object["batch"] = statement_.batch;
    return object;
  }

  Json entry_for(Range m) const override { return entry_of(statement_.problem, checked_range(m)); }

  Range sizes() const override { return statement_.m; }

  int64_t check(const Call& call) const override {
    const int64_t m = check_call(statement_.problem, statement_.variant, call);
    call.check_workspace(workspace_bytes(call));
    return m;
  }

  int64_t workspace_bytes(const Call& call) const override {
    if (may_split()) return bytes_to_split(call);
    return may_quantize_later() ? bytes_to_quantize_later(call) : 0;
  }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    if (may_split()) return splitting_k(statement_, target);
    if (may_quantize_later()) return quantizing_later(statement_, target);
    return make_kernels(statement_, target);
  }

 private:
  bool may_split() const { return statement_.problem.split_k && can_split(statement_); }

  bool may_quantize_later() const {
    return is_fp8(statement_.variant.out_dtype) && !statement_.variant.is_grouped() &&
           !statement_.pin;
  }

  Statement statement_;
};

}  // namespace

std::unique_ptr<Op> read(const Json& object) {
  const Fields fields = fields_of(object);
  const Range m = fields.range("m");
  return std::make_unique<GemmOp>(Statement{problem_of(object), m, fields.integer("batch", 1)});
}

std::unique_ptr<Op> make_pinned_op(const Gemm& problem, const Tile& tile, Cluster cluster) {
  const Footprint kernel = footprint_of(tile, variant_of(problem));
  if (!kernel.allows(cluster))
    refuse("gemm: {} cannot form a cluster of {}", name_of(tile), name_of(cluster));
  return std::make_unique<GemmOp>(Statement{problem, {}, 1, 1, Pin{kernel, cluster}});
}

}  // namespace tilejit::gemm

std::unique_ptr<tilejit::Op> tilejit::make_op(const Gemm& problem, Range m) {
  return std::make_unique<gemm::GemmOp>(gemm::Statement{problem, m});
}
