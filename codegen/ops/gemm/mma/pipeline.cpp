#include "codegen/ops/gemm/mma/pipeline.hpp"

#include "codegen/ops/gemm/mma/cost.hpp"
#include "codegen/ops/gemm/mma/emit.hpp"
#include "codegen/ops/gemm/mma/launch.hpp"
#include "codegen/ops/gemm/pipeline/footprint_kernel.hpp"

namespace tilejit::gemm::mma {
namespace {

class MmaKernel : public FootprintKernel<Footprint, Constants> {
 public:
  using FootprintKernel::FootprintKernel;

  bool allows(Cluster cluster) const override { return cluster.size() == 1; }

  bool is_meant_for(const Work& work) const override {
    // With an FP8 output, the tiles for a few rows may be the only ones that fit.
    return tile().m >= 32 || work.m <= tile().m || footprint_.variant.out.is_scaled();
  }

  bool is_in_core() const override { return is_core_tile(tile(), footprint_.variant); }
};

class MmaPipeline : public Pipeline {
 public:
  /// It runs on any GPU, but for FP8.
  Description description() const override {
    return {kGeneral, "mma.sync", "a GPU of sm_89 or newer"};
  }

  bool takes(const Variant& variant) const override { return variant.has_native_inputs(); }

  bool can_read(const Matrices& /*input*/) const override { return true; }

  std::vector<Tile> tiles(const Variant& variant, const Target& target) const override {
    return tiles_for(variant, target);
  }

  std::shared_ptr<const Kernel> lay_out(const Tile& tile, const Variant& variant,
                                        const Target& target) const override {
    return std::make_shared<MmaKernel>(*this, Footprint(tile, variant, target));
  }
};

}  // namespace

const Pipeline& pipeline() {
  // It is never destroyed, since a static Runtime may be used while the process exits.
  static const auto& only = *new MmaPipeline;
  return only;
}

}  // namespace tilejit::gemm::mma
