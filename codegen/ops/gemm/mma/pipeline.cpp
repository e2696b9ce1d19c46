#include "codegen/ops/gemm/mma/pipeline.hpp"

#include <algorithm>

#include "codegen/base/arithmetic.hpp"
#include "codegen/emit/tiles.hpp"
#include "codegen/layout/tile_engines.hpp"
#include "codegen/ops/gemm/mma/constants.hpp"
#include "codegen/ops/gemm/pipeline/source.hpp"
#include "codegen/ops/gemm/pipeline/walk.hpp"

namespace tilejit::gemm::mma {
namespace {

constexpr int kStages = 4;

MmaGrid mma_grid(const Tile& tile) {
  const MatrixCoord warps = tile.m == 16 ? MatrixCoord(1, 4) : MatrixCoord(2, tile.n / 32);
  return {warps, MatrixCoord(tile.m, tile.n) / (warps * MatrixCoord(16, 8))};
}

class MmaKernel : public Kernel {
 public:
  MmaKernel(const Tile& tile, Variant variant)
      : Kernel(mma::pipeline(), tile),
        variant_(std::move(variant)),
        threads_(static_cast<int>(mma_accumulator(mma_grid(tile)).threads())),
        shared_bytes_(kStages * StageLayout(tile, variant_).tile_bytes()) {}

  Specs specs() const override {
    const StageLayout stage(tile(), variant_);
    const MmaGrid grid = mma_grid(tile());
    const auto copying = [&](std::string_view name, const SharedTile& to) {
      return SharedAccess{name, to, index_map(copy_distribution(to, threads_)), 16,
                          16 / size_of(to.dtype())};
    };
    // The source gets each access as a struct of its name.
    return {stage,
            mma_accumulator(grid),
            kStages,
            {{"stages", 0, shared_bytes_, 1024}},
            {copying("CopyA", stage.a),
             copying("CopyB", stage.b),
             {"LinesA", stage.a, matrix_addresses(mma_a(grid), variant_.a_major)},
             {"LinesB", stage.b, matrix_addresses(mma_b(grid), variant_.b_major)}}};
  }

  bool allows(Cluster cluster) const override { return cluster.size() == 1; }

  Schedule schedule(Cluster cluster, const Work& work) const override {
    Schedule schedule = plan_walk(tile(), cluster, work, variant_.is_grouped());
    // Several blocks fit on an SM, so each unit gets its own. Only an SM budget needs a persistent
    // grid.
    if (work.has_whole_gpu)
      schedule.blocks = std::max(schedule.blocks, static_cast<int>(schedule.units));
    schedule.threads = threads_;
    schedule.stages = kStages;
    schedule.shared_bytes = shared_bytes_;
    return schedule;
  }

  Estimate estimate(const Schedule& schedule, const Work& work,
                    std::span<const double> constants) const override {
    const auto c = constants_from<Constants>(constants);
    const int a_rows = tile().m;
    const int b_rows = variant_.matrices * tile().n;
    const double per_step = c.per_row * (a_rows + b_rows) + c.per_sum * a_rows * b_rows;
    const auto steps = double(round_up(std::max<int64_t>(work.k, 1), tile().k)) / 16;
    const double waves = 1 + c.later_wave * double(schedule.waves - 1);
    return {c.start + waves * steps * per_step / (c.clock_share * work.rates.megahertz),
            "instructions"};
  }

  KernelSource emit(std::string_view formula) const override {
    const Specs laid_out = specs();
    const std::string name = kernel_name(tile(), variant_);
    SourceWriter out;
    emit_heading(out, name, tile(), variant_);
    emit_stage(out, laid_out.stage);
    emit_output(out, laid_out.accumulator, variant_, formula);
    for (const SharedAccess& access : laid_out.accesses)
      emit_index_map(out, access.name, access.addresses);
    out.gap();
    out.line("constexpr int kStages = {};", kStages);
    out.include("gemm/mma/pipeline.cuh");
    emit_entry(out, name, threads_, "Params", "run_gemm");
    return {name, std::move(out).finish(), shared_bytes_};
  }

  void bind(Arguments& arguments, const Schedule& schedule, Launch launch,
            Launcher launcher) const override {
    arguments.params.grid = grid_of(tile(), usual_starts(tile(), variant_), schedule, arguments);
    const void* params = &arguments.params;
    launch.arguments = params;
    launcher(launch);
  }

 private:
  Variant variant_;
  int threads_;
  int shared_bytes_;
};

class MmaPipeline : public Pipeline {
 public:
  Description description() const override { return {kGeneral, "mma.sync", "any GPU since sm_80"}; }

  bool takes(const Variant& variant) const override {
    const NumberType& type = variant.a.element;
    return !variant.has_scales() && variant.b.element == type && (type == kBf16 || type == kF16);
  }

  bool can_read(const Matrices& /*input*/) const override { return true; }

  /// They fit in the 99 KB of shared memory that every target gives a block.
  std::vector<Tile> tiles(const Variant& variant, const Target& /*target*/) const override {
    return {{kGeneral, 16, 64, 128 / variant.matrices},
            {kGeneral, 64, 64, 64},
            {kGeneral, 128, 128, 32}};
  }

  std::shared_ptr<const Kernel> lay_out(const Tile& tile, const Variant& variant,
                                        const Target& /*target*/) const override {
    return std::make_shared<MmaKernel>(tile, variant);
  }
};

}  // namespace

const Pipeline& pipeline() {
  // It is never destroyed, since a static Runtime may be used while the process exits.
  static const auto& only = *new MmaPipeline;
  return only;
}

}  // namespace tilejit::gemm::mma
