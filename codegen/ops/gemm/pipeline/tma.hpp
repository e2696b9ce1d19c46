#pragma once

// What the pipelines that use TMA share: their tensor maps, and the way that outputs are stored.

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "codegen/base/op.hpp"
#include "codegen/emit/source_writer.hpp"
#include "codegen/layout/access.hpp"
#include "codegen/layout/tile_engines.hpp"
#include "codegen/ops/gemm/pipeline/walk.hpp"
#include "codegen/ops/gemm/problem/arguments.hpp"
#include "tilejit/distribution.hpp"

namespace tilejit::gemm {

/// Shared memory starts with two mbarriers for each stage, `full` and then `empty`.
inline constexpr int kBarrierBytes = 8;
inline constexpr int kBarrierPitch = 2 * kBarrierBytes;
inline constexpr int kMostStages = 32;

struct MapArgument {
  Side side;
  std::string_view name;
};

/// A kernel's tensor maps, in the order of its arguments. Its `Params` follow them.
inline std::span<const MapArgument> map_arguments(const Variant& variant) {
  static constexpr std::array<MapArgument, kSides> kAll = {
      {{Side::a, "a_map"}, {Side::b, "b_map"}, {Side::out, "out_map"}, {Side::b_up, "b_up_map"}}};
  return std::span(kAll).first(variant.matrices > 1 ? kSides : kSides - 1);
}

/// Emits the kernel itself. It passes `run_gemm` its `Params`, then any arguments of the type
/// `more`, and then its maps.
void emit_kernel(SourceWriter& out, std::string_view name, const Variant& variant, int threads,
                 int blocks_on_sm, std::string_view more = {});

/// Puts the schedule in the arguments.
void bind_schedule(const Tile& tile, TileStarts starts, const Schedule& schedule, int stage_bytes,
                   Arguments& arguments);

/// Hands on the launch of such a kernel, with the map that `map_for` gives for each side.
void launch_with_maps(const Variant& variant, llvm::function_ref<TensorMapSpec(Side)> map_for,
                      llvm::ArrayRef<const void*> arguments, Launch launch, Launcher launcher);

/// One warp's share of the output on its way to TMA.
struct OutputChunk {
  SharedTile tile;
  Distribution registers;  ///< A slice of the warp's accumulator.
  Major fragments;         ///< Column if `stmatrix` must transpose them.

  IndexMap addresses() const { return matrix_addresses(registers, fragments); }
};

/// For a warp that has 16 rows of the output, in chunks of at most this many bytes across.
OutputChunk upright_chunk(int columns, DType dtype, int bytes);

/// For a warp that has 16 columns of the output, because the weights are wgmma's first operand.
OutputChunk transposed_chunk(int rows, DType dtype, int most_rows = 64);

/// Emits `Epilogue`. With no chunk, each thread stores its own registers.
void emit_stores(SourceWriter& out, const Variant& variant, const std::optional<OutputChunk>& chunk,
                 int buffers, bool holds_chunks);

/// A placeholder if the matrices are empty.
TensorMapSpec map_of(const Matrices& matrices, const TmaBox& box);

}  // namespace tilejit::gemm
