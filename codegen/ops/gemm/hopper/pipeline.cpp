#include "codegen/ops/gemm/hopper/pipeline.hpp"

#include "codegen/ops/gemm/hopper/bind.hpp"
#include "codegen/ops/gemm/hopper/cost.hpp"
#include "codegen/ops/gemm/hopper/emit.hpp"
#include "codegen/ops/gemm/hopper/schedule.hpp"
#include "codegen/ops/gemm/pipeline/footprint_kernel.hpp"

namespace tilejit::gemm::hopper {
namespace {

class HopperKernel : public FootprintKernel<Footprint, Constants> {
 public:
  using FootprintKernel::FootprintKernel;

  bool allows(Cluster cluster) const override {
    // The second half of a multicast box must start where the swizzle's pattern of 8 lines does.
    const TmaBox& common = cluster.shares_a() ? footprint_.a_box : footprint_.b_box;
    return cluster.size() != 2 || common.lines % 16 == 0;
  }

  bool is_meant_for(const Work& work) const override {
    return !footprint_.is_small_m || work.m <= tile().m;
  }

  bool is_in_core() const override { return is_core_tile(tile()); }
};

class HopperPipeline : public Pipeline {
 public:
  Description description() const override {
    return {"hopper", "TMA and wgmma", "a Hopper GPU (sm_90a)",
            "TMA and wgmma need a Hopper GPU, and a K of at least 1",
            "a or b has a pitch that is no multiple of 16 bytes"};
  }

  bool takes(const Variant& variant) const override { return variant.has_native_inputs(); }

  bool can_read(const Matrices& input) const override { return input.suits_tma; }

  std::vector<Tile> tiles(const Variant& variant, const Target& target) const override {
    return target.is_hopper() ? tiles_for(variant) : std::vector<Tile>();
  }

  std::shared_ptr<const Kernel> lay_out(const Tile& tile, const Variant& variant,
                                        const Target& target) const override {
    return std::make_shared<HopperKernel>(*this, Footprint(tile, variant, target));
  }
};

}  // namespace

const Pipeline& pipeline() {
  // It is never destroyed, since a static Runtime may be used while the process exits.
  static const auto& only = *new HopperPipeline;
  return only;
}

}  // namespace tilejit::gemm::hopper
