#include "codegen/ops/gemm/pipeline/stage.hpp"

#include <numeric>

#include "codegen/base/arithmetic.hpp"
#include "codegen/emit/tiles.hpp"

namespace tilejit::gemm {
namespace {

SharedTile weights_tile(const Tile& tile, const Variant& variant) {
  if (!variant.b.is_packed())
    return SharedTile::swizzled(variant.b.dtype(), {tile.n, tile.k}, variant.b_major);
  const int bytes = tile.k / kBlockColumns * variant.packing().block_bytes();
  return {DType::u8, {Layout({tile.n / kPanelRows, bytes}, {bytes, 1})}};
}

std::optional<StagedScales> staged(const Format& format, int rows, int k, int matrices) {
  if (!format.scale || !format.has_block_scales() || format.is_packed()) return std::nullopt;
  // Tiles start at multiples of the run, so that no run straddles two blocks.
  const int run = std::gcd(rows, format.block.rows);
  return StagedScales{*format.scale, ceil_div(k, format.block.columns), matrices, run, rows / run};
}

}  // namespace

StageLayout::StageLayout(const Tile& tile, const Variant& variant)
    : a(SharedTile::swizzled(variant.a.dtype(), {tile.m, tile.k}, variant.a_major)),
      b(weights_tile(tile, variant)),
      matrices(variant.matrices),
      is_packed(variant.b.is_packed()),
      a_scales(staged(variant.a, tile.m, tile.k, 1)),
      b_scales(staged(variant.b, tile.n, tile.k, matrices)) {}

int StageLayout::b_pitch() const { return round_up(b.bytes(), alignment_of(b)); }

int StageLayout::tile_bytes() const {
  return round_up(b_offset() + matrices * b_pitch(), alignment_of(a));
}

int StageLayout::scale_bytes() const {
  return (a_scales ? a_scales->bytes() : 0) + (b_scales ? b_scales->bytes() : 0);
}

void emit_stage(SourceWriter& out, const StageLayout& stage) {
  emit_shared_tile(out, "TileA", stage.a, {tma_members(stage.a), wgmma_members(stage.a)});
  if (!stage.is_packed)
    emit_shared_tile(out, "TileB", stage.b, {tma_members(stage.b), wgmma_members(stage.b)});
  out.gap();
  out.line("// Where the tiles of one stage lie, in bytes from its start.");
  out.line("struct Stage {{");
  out.line("  static constexpr int bytes = {};", stage.tile_bytes());
  out.line("  static TJ_DEVICE u32 b(int matrix) {{ return {} + matrix * {}; }}", stage.b_offset(),
           stage.b_pitch());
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
             array->matrices, array->runs);
  };
  emit_array("a", stage.a_scales);
  emit_array("b", stage.b_scales);
  out.line("}};");
  out.line("static_assert(sizeof(StagedScales) == {});", stage.scale_bytes());
}

}  // namespace tilejit::gemm
