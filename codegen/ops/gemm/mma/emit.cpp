#include "codegen/ops/gemm/mma/emit.hpp"

#include "codegen/emit/tiles.hpp"
#include "codegen/ops/gemm/pipeline/source.hpp"

namespace tilejit::gemm::mma {
namespace {

/// The same bytes as 16-bit elements, which are what ldmatrix moves.
SharedTile in_16_bits(const SharedTile& tile, Major major) {
  const MatrixCoord extents = tile.extents();
  return SharedTile::swizzled(DType::f16,
                              {extents.row(), extents.column() * size_of(tile.dtype()) / 2}, major);
}

/// A warp that has only 8 rows of the wide operand uses the addresses of its first 16 lanes.
IndexMap lines_of(MmaGrid grid, bool is_tall, Major major) {
  if (is_tall) return matrix_addresses(mma_a(grid), major);
  grid.repeats = {grid.repeats.row(), std::max<int64_t>(grid.repeats.column(), 2)};
  return matrix_addresses(mma_b(grid), major);
}

IndexMap lines_of_a(const Footprint& kernel) {
  return lines_of(kernel.grid, !kernel.is_swapped, kernel.variant.a_major);
}

void emit_epilogue(SourceWriter& out, const Footprint& kernel) {
  if (kernel.staged_pitch == 0) {
    out.include("gemm/mma/direct_epilogue.cuh");
    return;
  }
  const bool quantizes = kernel.variant.out.is_scaled();
  out.gap();
  out.line("using Staged = {};", quantizes ? "f32" : "Out");
  out.line("constexpr int kStagedPitch = {};", kernel.staged_pitch);
  out.include(quantizes ? "gemm/mma/quantized_epilogue.cuh" : "gemm/mma/staged_epilogue.cuh");
}

}  // namespace

Specs specs_of(const Footprint& kernel) {
  const Variant& variant = kernel.variant;
  const StageLayout stage(kernel.tile, variant);
  const Distribution sums = mma_accumulator(kernel.grid);
  const auto copying = [&](std::string_view name, const SharedTile& to) {
    return SharedAccess{name, to, index_map(copy_distribution(to, 32 * kernel.warps())), 16,
                        16 / size_of(to.dtype())};
  };
  // The source gets each access as a struct of its name.
  Specs specs = {stage,
                 kernel.is_swapped ? transposed(sums) : sums,
                 kernel.stages,
                 {{"stages", 0, kernel.shared_bytes, 1024}},
                 {copying("CopyA", stage.a),
                  copying("CopyB", stage.b),
                  {"LinesB", in_16_bits(stage.b, variant.b_major),
                   lines_of(kernel.grid, kernel.is_swapped, variant.b_major)}}};
  if (kernel.tile.m > 8)
    specs.accesses.push_back({"LinesA", in_16_bits(stage.a, variant.a_major), lines_of_a(kernel)});
  return specs;
}

KernelSource emit_source(const Footprint& kernel, std::string_view formula) {
  const Variant& variant = kernel.variant;
  const Specs specs = specs_of(kernel);
  const std::string name = kernel_name(kernel.tile, variant);
  SourceWriter out;
  emit_heading(out, name, kernel.tile, variant);
  emit_stage(out, specs.stage);
  emit_output(out, specs.accumulator, variant, formula);
  for (const SharedAccess& access : specs.accesses)
    emit_index_map(out, access.name, access.addresses);
  if (kernel.tile.m == 8) emit_index_map(out, "LinesA", lines_of_a(kernel));
  out.gap();
  out.line("constexpr int kStages = {};", kernel.stages);
  out.line("constexpr bool kSwapped = {};", kernel.is_swapped);
  if (variant.a.is_scaled())
    out.line("constexpr bool kHasBlockScales = {};", variant.a.has_block_scales());
  out.include(variant.a.is_scaled() ? "gemm/mma/sum_fp8.cuh" : "gemm/mma/sum_16_bit.cuh");
  emit_epilogue(out, kernel);
  out.include("gemm/mma/pipeline.cuh");
  emit_entry(out, name, 32 * kernel.warps(), "Params", "run_gemm", kernel.blocks_on_sm);
  return {name, std::move(out).finish(), kernel.shared_bytes};
}

}  // namespace tilejit::gemm::mma
