#include "codegen/ops/gemm/pipeline/tma.hpp"

#include "codegen/base/arithmetic.hpp"
#include "codegen/emit/tiles.hpp"
#include "codegen/layout/map_type.hpp"

namespace tilejit::gemm {
namespace {

constexpr int kWarpLines = 16;

/// The first of these lengths whose chunks cover the extent with little overlap.
int chunk_length(int extent, std::initializer_list<int> lengths, int longest) {
  for (const int length : lengths) {
    if (length <= longest && round_up(extent, length) - extent <= extent / 8) return length;
  }
  return 16;
}

}  // namespace

void emit_kernel(SourceWriter& out, std::string_view name, const Variant& variant, int threads,
                 int blocks_on_sm, std::string_view more) {
  out.line(R"(extern "C" __global__ void __launch_bounds__({}, {}) {}()", threads, blocks_on_sm,
           name);
  for (const MapArgument& map : map_arguments(variant))
    out.line("    const __grid_constant__ TensorMap {},", map.name);
  out.line("    const __grid_constant__ Params params{}) {{",
           more.empty() ? "" : fmt::format(", const __grid_constant__ {} more", more));
  out.line("  run_gemm(params, {}{{.a = a_map, .b = {{&b_map{}}}, .out = out_map}});",
           more.empty() ? "" : "more, ", variant.matrices > 1 ? ", &b_up_map" : "");
  out.line("}}");
}

void bind_schedule(const Tile& tile, TileStarts starts, const Schedule& schedule, int stage_bytes,
                   Arguments& arguments) {
  GemmParams& params = arguments.params;
  params.grid = grid_of(tile, starts, schedule, arguments);
  params.stages = schedule.stages;
  params.bytes_per_stage = stage_bytes;
  params.early_steps = schedule.early_steps;
  params.prefetch_steps = schedule.prefetch_steps;
  // With a batch that shares its weights, each matrix of the batch reads them again.
  const int64_t batch = schedule.units / (schedule.unit_rows * schedule.unit_columns);
  params.b_is_read_once = schedule.reads_b_together && arguments[Side::b].batch >= batch;
}

void launch_with_maps(const Variant& variant, llvm::function_ref<TensorMapSpec(Side)> map_for,
                      llvm::ArrayRef<const void*> arguments, Launch launch, Launcher launcher) {
  llvm::SmallVector<TensorMapSpec, kSides> maps;
  for (const MapArgument& map : map_arguments(variant)) maps.push_back(map_for(map.side));
  llvm::SmallVector<const void*, kSides + 2> pointers(maps.size());
  pointers.append(arguments.begin(), arguments.end());
  launch.maps = maps;
  launch.arguments = pointers;
  launcher(launch);
}

OutputChunk upright_chunk(int columns, DType dtype, int bytes) {
  const int length = chunk_length(columns, {128, 64, 32}, bytes / size_of(dtype));
  return {SharedTile::swizzled(dtype, {kWarpLines, length}), wgmma_accumulator(length), Major::row};
}

OutputChunk transposed_chunk(int rows, DType dtype, int most_rows) {
  // A swizzled tile is a power of two wide, but may have any number of lines.
  const int length = chunk_length(rows, {64, 48, 32}, most_rows);
  return {SharedTile::swizzled(dtype, {length, kWarpLines}), transposed(wgmma_accumulator(length)),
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
