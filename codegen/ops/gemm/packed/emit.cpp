#include "codegen/ops/gemm/packed/emit.hpp"

#include "codegen/emit/tiles.hpp"
#include "codegen/ops/gemm/pipeline/source.hpp"

namespace tilejit::gemm::packed {
namespace {

void emit_layout(SourceWriter& out, const Footprint& kernel) {
  const Shape& shape = kernel.shape;
  out.include("packed/layout.cuh");
  out.gap();
  out.line("using In = {};", kernel.variant.a.element.name);
  out.line("constexpr Packing kPacking = {};", packing_source(kernel.packing));
  out.line("constexpr int kParts = {}, kWays = {}, kDepth = {}, kSlabs = {};", kernel.variant.parts,
           shape.family.ways, shape.depth, shape.slabs);
  out.line(R"(
// Byte offsets in dynamic shared memory.
struct SharedLayout {{
  static constexpr int full = 0, empty = {}, barrier_pitch = {};
  static constexpr int handed = {}, out_buffers = {}, stages = {};
}};

// The consumer warps come first, and then the producers.
struct Warps {{
  static constexpr int consumers = {}, producers = {};
  static constexpr int consumer_registers = {}, producer_registers = {};
  static constexpr bool lends_registers = {};
}};)",
           kBarrierBytes, kBarrierPitch, kernel.handed, kernel.out_buffers, kernel.stages,
           shape.consumers, shape.producers, shape.consumer_registers, shape.producer_registers,
           shape.lends_registers);
}

/// Two batches of decoded fragments are in registers at once, and may take what the sums leave.
int steps_at_once(const Footprint& kernel) {
  const int fragments = kernel.variant.matrices * kernel.shape.slabs;
  const int spare = kernel.shape.consumer_registers - kernel.shape.sums - 32 -
                    fragments * 3 * kernel.packing.code_bits();
  int steps = 4;
  while (steps > 1 && 2 * 4 * fragments * steps > spare) steps /= 2;
  return steps;
}

}  // namespace

KernelSource emit_source(const Footprint& kernel, std::string_view formula) {
  const TileSpecs specs(kernel.tile, kernel.shape, kernel.variant);
  const std::string name = kernel_name(kernel.tile, kernel.variant);

  SourceWriter out;
  emit_heading(out, name, kernel.tile, kernel.variant);
  emit_stage(out, specs.stage);
  emit_output(out, specs.accumulator, kernel.variant, formula);
  emit_layout(out, kernel);
  if (specs.chunk) out.line("constexpr bool kSwapped = true;");
  emit_stores(out, kernel.variant, specs.chunk, Footprint::kOutBuffers, /*holds_chunks=*/false);
  out.include(kernel.shape.uses_tma ? "gemm/packed/loads.cuh" : "gemm/packed/copies.cuh");
  if (kernel.shape.family.uses_wgmma) {
    emit_register_wgmma(out, "Wgmma", specs.stage.a);
    out.line("constexpr int kStepsAtOnce = {};", steps_at_once(kernel));
  }
  out.include(kernel.shape.family.uses_wgmma ? "gemm/packed/sum_wgmma.cuh"
                                             : "gemm/packed/sum_mma.cuh");
  out.include("gemm/packed/pipeline.cuh");
  emit_kernel(out, name, kernel.variant, kernel.shape.threads(),
              /*blocks_on_sm=*/kernel.stages_in_half > 0 ? 2 : 1, "PackedParams");
  return {name, std::move(out).finish(), kernel.shared_bytes(kernel.most_stages)};
}

}  // namespace tilejit::gemm::packed
