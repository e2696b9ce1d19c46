#pragma once

#include <utility>

#include "codegen/ops/gemm/select/selector.hpp"

namespace tilejit::gemm {

/// One problem's calls, each done in one launch. A subclass says which kernel a call gets.
class SingleLaunch : public KernelSet {
 public:
  SingleLaunch(const Gemm& problem, const Target& target, int64_t usual_batch)
      : variant_(variant_of(problem)),
        operands_(problem, variant_),
        selector_(problem, variant_, target, usual_batch) {}

  KernelSource emit(int kernel) const final { return kernel_at(kernel).emit(variant_.formula); }

  void bind(const Call& call, Launcher launch) const final { bind_among(Among::all, call, launch); }

 protected:
  virtual const Kernel& kernel_at(int index) const = 0;

  /// `m` is the call's own. With groups, the work has the rows of a typical one.
  virtual Choice choose(int64_t m, const Work& work, const Pipeline& pipeline) const = 0;

  bool is_masked() const { return variant_.grouping == Grouping::masked; }

  Variant variant_;
  OperandTable operands_;
  Selector selector_;

 private:
  void bind_among(Among among, const Call& call, Launcher launch) const {
    Arguments arguments(operands_, call);
    const Matrices& out = arguments[Side::out];
    const int64_t expected_rows = is_masked() ? call.integer("expected_rows", 0) : 0;
    Work work = selector_.work(out.batch, out.lines, call.options.sm_budget, expected_rows);
    work.constant_weights = call.options.constant_weights && call.options.overlap;
    work.knows_tiles_early = !variant_.is_routed() || call.routing_is_settled;
    const Pipeline& pipeline = selector_.pipeline_for(arguments.inputs());
    const auto [kernel, schedule] = among == Among::all ? choose(out.lines, work, pipeline)
                                                        : selector_.select(work, pipeline, among);
    const auto use_core = [&] { bind_among(Among::core, call, launch); };
    kernel_at(kernel).bind(arguments, schedule,
                           {.kernel = kernel,
                            .blocks = schedule.blocks,
                            .threads = schedule.threads,
                            .cluster = schedule.cluster.size(),
                            .shared_bytes = schedule.shared_bytes,
                            .overlap = call.options.overlap,
                            .use_core = use_core},
                           launch);
  }
};

}  // namespace tilejit::gemm
