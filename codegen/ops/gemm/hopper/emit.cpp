#include "codegen/ops/gemm/hopper/emit.hpp"

#include "codegen/emit/tiles.hpp"
#include "codegen/ops/gemm/pipeline/source.hpp"

namespace tilejit::gemm::hopper {
namespace {

void emit_layout(SourceWriter& out, const Footprint& kernel, const TileSpecs& specs) {
  out.gap();
  out.line(R"(// Byte offsets in dynamic shared memory.
struct SharedLayout {{
  static constexpr int full = 0, empty = {}, barrier_pitch = {};
  static constexpr int scales = {}, out_buffers = {}, stages = {};
}};

// The number of consumer warps, which come first, and the indices of the producers.
struct Warps {{
  static constexpr int consumers = {}, tile_loader = {}, scale_copier = {};
  static constexpr bool lends_registers = {};
}};
)",
           kBarrierBytes, kBarrierPitch, SharedLayout::kScales, kernel.shared.out_buffers,
           kernel.shared.stages, kernel.warps.consumers, kernel.warps.tile_loader(),
           kernel.warps.scale_copier(), kernel.warps.lends_registers);
  out.line("constexpr bool kSwapped = {};", kernel.is_swapped);
  out.line("constexpr int kSlabs = {};", specs.slabs);
}

void emit_sums(SourceWriter& out, const Footprint& kernel) {
  out.gap();
  if (sums_in_parts(kernel.variant)) {
    out.line("constexpr int kPartialDepth = {}, kPartialsInFlight = {};", kPartialSumDepth,
             kernel.partials_in_flight);
    out.include("gemm/hopper/sum_fp8.cuh");
  } else {
    out.line("constexpr bool kIsBoundByMemory = {}, kMayHaveNoK = {};", kernel.is_small_m,
             kernel.variant.has_scales());
    out.include("gemm/hopper/sum_16_bit.cuh");
  }
}

}  // namespace

KernelSource emit_source(const Footprint& kernel, std::string_view formula) {
  const TileSpecs specs(kernel.tile, kernel.variant);
  const StageLayout& stage = specs.stage;
  const std::string name = kernel_name(kernel.tile, kernel.variant);

  SourceWriter out;
  emit_heading(out, name, kernel.tile, kernel.variant);
  emit_stage(out, stage);
  emit_output(out, specs.accumulator, kernel.variant, formula);
  emit_wgmma(out, "Wgmma", kernel.is_swapped ? stage.b : stage.a,
             kernel.is_swapped ? stage.a : stage.b, specs.wgmmas_across);
  emit_layout(out, kernel, specs);
  out.include(stage.scale_bytes() > 0 ? "gemm/hopper/block_scales.cuh"
                                      : "gemm/hopper/no_block_scales.cuh");
  emit_stores(out, kernel.variant, specs.chunk, kernel.out_buffers, kernel.holds_chunks);
  emit_sums(out, kernel);
  out.include("gemm/hopper/pipeline.cuh");
  emit_kernel(out, name, kernel.variant, kernel.warps.threads(), /*blocks_on_sm=*/1);
  return {name, std::move(out).finish(), kernel.shared.bytes_with(kernel.most_stages)};
}

}  // namespace tilejit::gemm::hopper
