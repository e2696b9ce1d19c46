#pragma once

#include <utility>

#include "codegen/ops/gemm/pipeline/pipeline.hpp"

namespace tilejit::gemm {

/// A kernel whose pipeline has a function for each job, which takes a `Footprint` of plain numbers.
template <class Footprint, class Constants>
class FootprintKernel : public Kernel {
 public:
  FootprintKernel(const Pipeline& pipeline, Footprint footprint)
      : Kernel(pipeline, footprint.tile), footprint_(std::move(footprint)) {}

  Specs specs() const final { return specs_of(footprint_); }

  Schedule schedule(Cluster cluster, const Work& work) const final {
    return make_schedule(footprint_, cluster, work);
  }

  Estimate estimate(const Schedule& schedule, const Work& work,
                    std::span<const double> constants) const final {
    return estimate_time(footprint_, schedule, work, constants_from<Constants>(constants));
  }

  KernelSource emit(std::string_view formula) const final {
    return emit_source(footprint_, formula);
  }

  void bind(Arguments& arguments, const Schedule& schedule, Launch launch,
            Launcher launcher) const final {
    bind_launch(footprint_, arguments, schedule, launch, launcher);
  }

 protected:
  Footprint footprint_;
};

}  // namespace tilejit::gemm
