#include "codegen/ops/gemm/composed/sum_parts.hpp"

#include <algorithm>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/gemm/pipeline/source.hpp"
#include "codegen/ops/gemm/problem/arguments.hpp"

namespace tilejit::gemm {
namespace {

class SummingKernel : public KernelSet {
 public:
  explicit SummingKernel(const Gemm& problem)
      : variant_(variant_of(problem)),
        operands_(problem, variant_),
        sm_budget_(problem.sm_budget) {}

  int size() const override { return 1; }
  int explain(Json& /*report*/) const override { return 0; }

  KernelSource emit(int /*kernel*/) const override {
    const std::string name =
        fmt::format("tilejit_gemm_to_{}_{}sum_parts_{}x{}", variant_.out.element.name,
                    variant_.formula.empty() ? "" : "fused_", kTile.m, kTile.n);
    SourceWriter out;
    emit_heading(out, name, kTile, variant_);
    emit_output(out, coalesced({kTile.m, kTile.n}, kThreads, 1), variant_, variant_.formula);
    out.include("gemm/sum_parts.cuh");
    emit_entry(out, name, kThreads, "Params", "sum_parts");
    return {name, std::move(out).finish()};
  }

  void bind(const Call& call, Launcher launch) const override {
    const Tensor& sums = call.tensor("a");
    GemmParams params = Arguments(operands_, call).params;
    params.a = {sums.data(), stride_at(sums, 1), stride_at(sums, 2)};
    params.k = static_cast<int>(extent_at(sums, 2));
    const unsigned rows = ceil_div(params.m, kTile.m);
    const unsigned columns = ceil_div(params.n, kTile.n);
    params.grid = {rows, columns, rows * columns, 1, (rows - 1) * kTile.m, (columns - 1) * kTile.n,
                   {}};
    const void* argument = &params;
    launch({.blocks = call.within(sm_budget_).blocks_for(params.grid.count),
            .threads = kThreads,
            .overlap = call.options.overlap,
            .arguments = argument});
  }

 private:
  /// There is a thread for each element of the tile.
  static constexpr Tile kTile = {.family = "sum_parts", .m = 8, .n = 32, .k = 1};
  static constexpr int kThreads = kTile.m * kTile.n;

  Variant variant_;
  OperandTable operands_;
  int sm_budget_;
};

}  // namespace

std::unique_ptr<KernelSet> summing_kernel(const Gemm& problem) {
  return std::make_unique<SummingKernel>(problem);
}

}  // namespace tilejit::gemm
