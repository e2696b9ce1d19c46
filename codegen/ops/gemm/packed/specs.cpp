#include "codegen/ops/gemm/packed/specs.hpp"

#include <algorithm>

#include "codegen/base/arithmetic.hpp"

namespace tilejit::gemm::packed {
namespace {

constexpr int kAlignment = 1024;

Distribution sums_of(const Tile& tile, const Shape& shape) {
  const int warps = shape.panels / shape.slabs;
  if (shape.family.uses_wgmma) return transposed(wgmma_accumulator(tile.m, warps / 4, shape.slabs));
  return transposed(mma_accumulator({{warps, 1}, {shape.slabs, tile.m / 8}}));
}

int handed_bytes(const Footprint& kernel) {
  return (kernel.shape.family.ways - 1) * kernel.variant.matrices * kernel.tile.m * kernel.tile.n *
         size_of(DType::f32);
}

}  // namespace

TileSpecs::TileSpecs(const Tile& tile, const Shape& shape, const Variant& variant)
    : stage(tile, variant), accumulator(sums_of(tile, shape)) {
  if (shape.family.uses_wgmma && tile.m > 32 && variant.out.element.bits == 16)
    chunk = transposed_chunk(tile.m, variant.out.dtype(), /*most_rows=*/32);
}

Footprint::Footprint(const Tile& of, Variant kind, const Target& target)
    : tile(of), variant(std::move(kind)), shape(tile, variant, target) {
  const TileSpecs specs(tile, shape, variant);
  stages = out_buffers = round_up(handed + handed_bytes(*this), kAlignment);
  if (specs.chunk) {
    out_box = tma_box(specs.chunk->tile);
    stages += shape.panels / shape.slabs * kOutBuffers * specs.chunk->tile.bytes();
  }
  stage_bytes = specs.stage.tile_bytes();
  loaded_bytes = specs.stage.loaded_bytes();
  const auto stages_in = [&](int room) {
    return std::clamp((room - stages) / stage_bytes, 0, kMostStages);
  };
  most_stages = stages_in(target.shared_bytes());

  // The driver keeps 1 KiB for each block.
  const int half = stages_in((target.shared_bytes() - 1024) / 2);
  const int registers = 512 / ceil_div(2 * (shape.consumers + 1), 4);
  const int needed = 40 + shape.sums + variant.matrices * packing.code_bits() * 2 +
                     (variant.formula.empty() ? 0 : 8);
  // A routed kernel follows one that takes whole SMs, and two of its blocks would crowd onto each
  // of the first that fall free.
  if (shape.uses_tma && !shape.family.uses_wgmma && !variant.is_routed() && half >= 4 &&
      registers >= needed)
    stages_in_half = half;
}

Specs specs_of(const Footprint& kernel) {
  const TileSpecs tiles(kernel.tile, kernel.shape, kernel.variant);
  Specs specs = {tiles.stage, tiles.accumulator, kernel.most_stages};
  specs.regions = {{"barriers", 0, kBarrierPitch * kernel.most_stages, kBarrierBytes},
                   {"handed", kernel.handed, handed_bytes(kernel), 4},
                   {"output", kernel.out_buffers, kernel.stages - kernel.out_buffers, kAlignment},
                   {"stages", kernel.stages, kernel.most_stages * kernel.stage_bytes, kAlignment}};
  if (tiles.chunk) specs.accesses = {{"stmatrix", tiles.chunk->tile, tiles.chunk->addresses()}};
  return specs;
}

}  // namespace tilejit::gemm::packed
