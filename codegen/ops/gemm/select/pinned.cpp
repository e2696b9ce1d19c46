#include "codegen/ops/gemm/select/pinned.hpp"

#include "codegen/ops/gemm/select/checked_op.hpp"
#include "codegen/ops/gemm/select/single_launch.hpp"

namespace tilejit::gemm {
namespace {

struct Pin {
  std::shared_ptr<const Kernel> kernel;
  Cluster cluster;
};

class PinnedKernel : public SingleLaunch {
 public:
  PinnedKernel(const Gemm& problem, const Target& target, Pin pin)
      : SingleLaunch(problem, target, 1), pin_(std::move(pin)) {}

  int size() const override { return 1; }
  int explain(Json& /*report*/) const override { return 0; }

 private:
  const Kernel& kernel_at(int /*index*/) const override { return *pin_.kernel; }

  Choice choose(int64_t /*m*/, const Work& work, const Pipeline& /*pipeline*/) const override {
    return {0, pin_.kernel->schedule(pin_.cluster, work)};
  }

  Pin pin_;
};

class PinnedOp : public CheckedOp {
 public:
  PinnedOp(const Gemm& problem, Pin pin) : CheckedOp({problem}), pin_(std::move(pin)) {}

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    return std::make_unique<PinnedKernel>(problem(), target, pin_);
  }

 private:
  Pin pin_;
};

}  // namespace

std::unique_ptr<Op> make_pinned_op(const Gemm& problem, std::shared_ptr<const Kernel> kernel,
                                   Cluster cluster) {
  if (!kernel->allows(cluster))
    refuse("gemm: {} cannot form a cluster of {}", name_of(kernel->tile()), name_of(cluster));
  return std::make_unique<PinnedOp>(problem, Pin{std::move(kernel), cluster});
}

}  // namespace tilejit::gemm
