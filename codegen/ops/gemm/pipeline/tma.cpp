#include "codegen/ops/gemm/pipeline/tma.hpp"

#include <numeric>

#include "codegen/emit/tiles.hpp"
#include "codegen/layout/map_type.hpp"

namespace tilejit::gemm {
namespace {

constexpr int kWarpLines = 16;

Distribution first_slots(int width, int length) {
  return wgmma_accumulator(width).slice({0, 0}, {-1, length}).distribution;
}

}  // namespace

OutputChunk upright_chunk(int columns, DType dtype, int bytes) {
  const int length = std::gcd(columns, bytes / size_of(dtype));
  return {SharedTile::swizzled(dtype, {kWarpLines, length}), first_slots(columns, length),
          Major::row};
}

OutputChunk transposed_chunk(int rows, DType dtype, int most_rows) {
  // A swizzled tile is a power of two wide, but may have any number of lines.
  const int length =
      rows % 48 == 0 && rows % 64 != 0 && most_rows >= 48 ? 48 : std::gcd(rows, most_rows);
  return {SharedTile::swizzled(dtype, {length, kWarpLines}), transposed(first_slots(rows, length)),
          Major::column};
}

void emit_stores(SourceWriter& out, const Variant& variant, const std::optional<OutputChunk>& chunk,
                 int buffers, bool holds_chunks) {
  if (!chunk) {
    out.include("gemm/hopper/direct_epilogue.cuh");
    out.line("using Epilogue = DirectEpilogue;");
    return;
  }
  out.gap();
  out.line("constexpr int kOutBuffers = {};", buffers);
  out.line("constexpr bool kIsGrouped = {};", variant.is_grouped());
  emit_shared_tile(out, "TileOut", chunk->tile, {tma_members(chunk->tile)});
  if (variant.out.is_scaled()) {
    out.include("gemm/hopper/quantized_chunk.cuh");
  } else {
    emit_index_map(out, "LinesOut", chunk->addresses());
    out.include("gemm/hopper/rounded_chunk.cuh");
  }
  out.include(holds_chunks ? "gemm/hopper/held_epilogue.cuh" : "gemm/hopper/staged_epilogue.cuh");
  out.line("using Epilogue = {}Epilogue;", holds_chunks ? "Held" : "Staged");
}

TensorMapSpec map_of(const Matrices& matrices, const TmaBox& box) {
  if (matrices.empty()) return {};
  const int size = size_of(matrices.dtype);
  return {
      .dtype = map_type_of(matrices.dtype),
      .rank = 3,
      .address = matrices.data,
      .dims = {matrices.length, matrices.lines, matrices.batch_stride != 0 ? matrices.batch : 1},
      .strides = {matrices.pitch * size, matrices.batch_stride * size},
      .box = {box.width, box.lines, 1},
      .swizzle = box.swizzle,
      .l2_promotion = 128};
}

}  // namespace tilejit::gemm
