#include "codegen/ops/gemm/packed/pipeline.hpp"

#include "codegen/ops/gemm/packed/bind.hpp"
#include "codegen/ops/gemm/packed/cost.hpp"
#include "codegen/ops/gemm/packed/emit.hpp"
#include "codegen/ops/gemm/packed/schedule.hpp"
#include "codegen/ops/gemm/pipeline/footprint_kernel.hpp"

namespace tilejit::gemm::packed {
namespace {

constexpr int kFewestStages = 3;

class PackedKernel : public FootprintKernel<Footprint, Constants> {
 public:
  using FootprintKernel::FootprintKernel;

  /// The weights are a small share of the loads, so only `a` is worth multicasting.
  bool allows(Cluster cluster) const override {
    return cluster.size() == 1 || (footprint_.shape.uses_tma && cluster.shares_a());
  }

  bool is_meant_for(const Work& work) const override {
    return tile().m >= 32 || work.m <= tile().m;
  }

  bool is_in_core() const override { return is_core_tile(tile(), footprint_.variant); }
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
    return std::make_shared<PackedKernel>(*this, Footprint(tile, variant, target));
  }
};

}  // namespace

const Pipeline& pipeline() {
  // It is never destroyed, since a static Runtime may be used while the process exits.
  static const auto& only = *new PackedPipeline;
  return only;
}

}  // namespace tilejit::gemm::packed
