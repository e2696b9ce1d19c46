#include "codegen/gemm/emit.hpp"

#include "codegen/emit/tiles.hpp"
#include "codegen/gemm/specs.hpp"

namespace tilejit::gemm {
namespace {

std::string kernel_name(const Tile& tile, const Variant& variant) {
  std::string name = fmt::format("tilejit_gemm_{}", name_of(variant.dtype));
  const auto add_if = [&](bool applies, std::string_view word) {
    if (applies) name += fmt::format("_{}", word);
  };
  add_if(variant.b_dtype != variant.dtype, name_of(variant.b_dtype));
  add_if(is_fp8(variant.dtype), kScalings.at(static_cast<size_t>(variant.scaling)));
  add_if(variant.out_dtype != variant.dtype || is_fp8(variant.dtype),
         fmt::format("to_{}", name_of(variant.out_dtype)));
  add_if(variant.a_major == Major::column, "acol");
  add_if(variant.b_major == Major::column, "bcol");
  add_if(variant.is_grouped(), kGroupings.at(static_cast<size_t>(variant.grouping)));
  add_if(!variant.formula.empty(), variant.matrices > 1 ? "gated" : "fused");
  return name + '_' + name_of(tile);
}

void emit_walk(SourceWriter& out, const Variant& variant) {
  out.gap();
  if (variant.is_grouped())
    out.line("constexpr bool kIsSorted = {};", variant.grouping == Grouping::sorted);
  out.include(variant.is_grouped() ? "gemm/group_walk.cuh" : "gemm/dense_walk.cuh");
}

void emit_formula(SourceWriter& out, const Variant& variant) {
  if (variant.formula.empty()) {
    out.include("gemm/no_formula.cuh");
    return;
  }
  out.include("gemm/functions.cuh");
  out.include("gemm/site.cuh");
  out.gap();
  out.line("// ---- generated from the epilogue ----");
  out.gap();
  out.line("{}", variant.formula);
  out.gap();
  out.line("constexpr bool kReadsMatrices = {};", variant.reads_matrices);
  out.include("gemm/apply_formula.cuh");
}

void emit_stores(SourceWriter& out, const Specs& specs, const Footprint& footprint) {
  if (!specs.chunk) {
    out.include("gemm/direct_epilogue.cuh");
    return;
  }
  out.gap();
  out.line("constexpr int kOutBuffers = {}, kOutOffset = {};", kOutBuffers, footprint.out_offset);
  out.line("constexpr bool kIsGrouped = {};", footprint.is_grouped);
  emit_shared_tile(out, "TileOut", specs.chunk->tile, {tma_members(specs.chunk->tile)});
  if (is_fp8(specs.chunk->tile.dtype())) {
    out.include("gemm/quantized_chunk.cuh");
  } else {
    emit_index_map(out, "LinesOut", matrix_addresses(specs.chunk->registers, Major::row));
    out.include("gemm/rounded_chunk.cuh");
  }
  out.include("gemm/staged_epilogue.cuh");
}

void emit_general(SourceWriter& out, const std::string& name, const Specs& specs,
                  const Footprint& footprint) {
  emit_index_map(out, "CopyA", index_map(copy_distribution(specs.a, footprint.threads)));
  emit_index_map(out, "CopyB", index_map(copy_distribution(specs.b, footprint.threads)));
  emit_index_map(out, "LinesA", matrix_addresses(mma_a(specs.mma), footprint.a_box.major));
  emit_index_map(out, "LinesB", matrix_addresses(mma_b(specs.mma), footprint.b_box.major));
  out.gap();
  out.line("constexpr int kStages = {};", kGeneralStages);
  out.include("gemm/general.cuh");
  emit_entry(out, name, footprint.threads, "GemmParams", "run_gemm");
}

void emit_hopper(SourceWriter& out, const std::string& name, const Specs& specs,
                 const Footprint& footprint) {
  const bool is_swapped = footprint.tile.family == Family::small_m;
  const bool sums_fp8 = is_fp8(specs.a.dtype());
  emit_wgmma(out, "Wgmma", is_swapped ? specs.b : specs.a, is_swapped ? specs.a : specs.b,
             specs.strips);
  out.gap();
  out.line("constexpr bool kSwapped = {}, kLendsRegisters = {};", is_swapped,
           footprint.lends_registers);
  out.line("constexpr int kConsumerWarps = {}, kSlabs = {}, kStagesOffset = {};",
           specs.accumulator.threads() / 32, specs.slabs, footprint.stages_offset);
  if (sums_fp8) out.line("constexpr int kPiecesInFlight = {};", specs.pieces_in_flight);
  if (footprint.has_block_scales) {
    out.line("constexpr int kScalesOffset = {}, kScaleRun = {};", kBarrierBytes,
             scale_run(footprint.tile));
  }
  out.include(footprint.has_block_scales ? "gemm/block_scales.cuh" : "gemm/no_block_scales.cuh");
  out.include(sums_fp8 ? "gemm/sum_fp8.cuh" : "gemm/sum_16_bit.cuh");
  emit_stores(out, specs, footprint);
  out.include("gemm/hopper.cuh");
  out.line(R"(extern "C" __global__ void __launch_bounds__({}, 1) {}(
    const __grid_constant__ TensorMap a_map, const __grid_constant__ TensorMap b_map,
    const __grid_constant__ TensorMap b_up_map, const __grid_constant__ TensorMap out_map,
    const __grid_constant__ GemmParams params) {{
  run_gemm(params, {{a_map, {{&b_map, &b_up_map}}, out_map}});
}})",
           footprint.threads, name);
}

}  // namespace

KernelSource emit(const Tile& tile, const Variant& variant) {
  const Specs specs = make_specs(tile, variant);
  const Footprint footprint = footprint_of(tile, variant);
  const std::string name = kernel_name(tile, variant);

  SourceWriter out;
  out.line("// {}: out = a * transpose(b). Generated by tilejit.", name);
  out.include("ptx/base.cuh");
  out.line("// ---- generated from the tile specs ----");
  out.gap();
  out.line("using Out = {};", name_of(variant.out_dtype));
  out.line("constexpr int kTileM = {}, kTileN = {}, kTileK = {}, kMatrices = {};", tile.m, tile.n,
           tile.k, variant.matrices);
  emit_shared_tile(out, "TileA", specs.a, {tma_members(specs.a), wgmma_members(specs.a)});
  emit_shared_tile(out, "TileB", specs.b, {tma_members(specs.b), wgmma_members(specs.b)});
  emit_index_map(out, "Accumulator", index_map(specs.accumulator));
  emit_walk(out, variant);
  emit_formula(out, variant);
  (tile.family == Family::general ? emit_general : emit_hopper)(out, name, specs, footprint);
  return {name, std::move(out).finish(), footprint.shared_bytes(footprint.max_stages)};
}

}  // namespace tilejit::gemm
