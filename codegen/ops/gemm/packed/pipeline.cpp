#include "codegen/ops/gemm/packed/pipeline.hpp"

#include "codegen/ops/gemm/packed/bind.hpp"
#include "codegen/ops/gemm/packed/cost.hpp"
#include "codegen/ops/gemm/packed/emit.hpp"
#include "codegen/ops/gemm/packed/schedule.hpp"

namespace tilejit::gemm::packed {
namespace {

constexpr int kFewestStages = 3;

class PackedKernel : public Kernel {
 public:
  explicit PackedKernel(Footprint footprint)
      : Kernel(packed::pipeline(), footprint.tile), footprint_(std::move(footprint)) {}

  Specs specs() const override { return specs_of(footprint_); }

  /// The weights are a small share of the loads, so only `a` is worth multicasting.
  bool allows(Cluster cluster) const override {
    return cluster.size() == 1 || (footprint_.uses_tma && cluster.shares_a());
  }

  bool is_meant_for(const Work& work) const override {
    return tile().m >= 32 || work.m <= tile().m;
  }

  Schedule schedule(Cluster cluster, const Work& work) const override {
    return make_schedule(footprint_, cluster, work);
  }

  Estimate estimate(const Schedule& schedule, const Work& work,
                    std::span<const double> constants) const override {
    return estimate_time(footprint_, schedule, work, constants_from<Constants>(constants));
  }

  KernelSource emit(std::string_view formula) const override {
    return emit_source(footprint_, formula);
  }

  void bind(Arguments& arguments, const Schedule& schedule, Launch launch,
            Launcher launcher) const override {
    bind_launch(footprint_, arguments, schedule, launch, launcher);
  }

 private:
  Footprint footprint_;
};

class PackedPipeline : public Pipeline {
 public:
  Description description() const override {
    return {"packed", "weights decoded in registers", "a GPU of sm_80 or newer"};
  }

  bool takes(const Variant& variant) const override {
    return variant.b.is_packed() && !variant.out.is_scaled();
  }

  bool can_read(const Matrices& input) const override { return input.suits_tma; }

  std::vector<Tile> tiles(const Variant& variant, const Target& target) const override {
    std::vector<Tile> all = tiles_for(variant, target);
    std::erase_if(all, [&](const Tile& tile) {
      return Footprint(tile, variant, target).most_stages < kFewestStages;
    });
    return all;
  }

  std::shared_ptr<const Kernel> lay_out(const Tile& tile, const Variant& variant,
                                        const Target& target) const override {
    return std::make_shared<PackedKernel>(Footprint(tile, variant, target));
  }
};

}  // namespace

const Pipeline& pipeline() {
  // It is never destroyed, since a static Runtime may be used while the process exits.
  static const auto& only = *new PackedPipeline;
  return only;
}

}  // namespace tilejit::gemm::packed
