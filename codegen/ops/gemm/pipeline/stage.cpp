#include "codegen/ops/gemm/pipeline/stage.hpp"

#include <numeric>

#include "codegen/base/arithmetic.hpp"
#include "codegen/emit/tiles.hpp"

namespace tilejit::gemm {
namespace {

SharedTile shared_tile_of(const Format& format, int rows, int k, Major major) {
  return SharedTile::swizzled(format.dtype(), {rows, k / format.element.per_element()}, major);
}

std::optional<StagedScales> staged(const Format& format, const std::optional<NumberType>& type,
                                   int rows, int k, int matrices) {
  if (!type || !format.has_block_scales()) return std::nullopt;
  // Tiles start at multiples of the run, so that no run straddles two blocks.
  const int run = std::gcd(rows, format.block.rows);
  return StagedScales{*type, ceil_div(k, format.block.columns), matrices, run, rows / run};
}

}  // namespace

StageLayout::StageLayout(const Tile& tile, const Variant& variant)
    : a(shared_tile_of(variant.a, tile.m, tile.k, variant.a_major)),
      b(shared_tile_of(variant.b, tile.n, tile.k, variant.b_major)),
      matrices(variant.matrices),
      a_scales(staged(variant.a, variant.a.scale, tile.m, tile.k, 1)),
      b_scales(staged(variant.b, variant.b.scale, tile.n, tile.k, matrices)),
      b_zero_points(staged(variant.b, variant.b.zero_point, tile.n, tile.k, matrices)) {}

int StageLayout::scale_bytes() const {
  int bytes = 0;
  for (const auto* array : {&a_scales, &b_scales, &b_zero_points})
    bytes += array->has_value() ? (*array)->bytes() : 0;
  return bytes;
}

void emit_stage(SourceWriter& out, const StageLayout& stage) {
  emit_shared_tile(out, "TileA", stage.a, {tma_members(stage.a), wgmma_members(stage.a)});
  emit_shared_tile(out, "TileB", stage.b, {tma_members(stage.b), wgmma_members(stage.b)});
  out.gap();
  out.line("// Where the tiles of one stage lie, in bytes from its start.");
  out.line("struct Stage {{");
  out.line("  static constexpr int bytes = {};", stage.tile_bytes());
  out.line("  static TJ_DEVICE u32 b(int matrix) {{ return {} + matrix * {}; }}", stage.b_offset(),
           stage.b.bytes());
  out.line("}};");
  if (stage.scale_bytes() == 0) return;

  out.gap();
  out.line("// The scales of one stage, by block of K, by matrix and by run of rows.");
  out.line("struct StagedScales {{");
  const auto emit_array = [&](std::string_view name, const std::optional<StagedScales>& array) {
    if (!array) return;
    out.line("  static constexpr int {0}_blocks = {1}, {0}_run = {2}, {0}_runs = {3};", name,
             array->blocks, array->run, array->runs);
    out.line("  {} {}[{}][{}][{}];", name_of(array->type.storage), name, array->blocks,
             array->matrices, array->runs / array->type.per_element());
  };
  emit_array("a", stage.a_scales);
  emit_array("b", stage.b_scales);
  emit_array("b_zero_points", stage.b_zero_points);
  out.line("}};");
  out.line("static_assert(sizeof(StagedScales) == {});", stage.scale_bytes());
}

}  // namespace tilejit::gemm
