#pragma once

// Users' kernels that are compiled with no GPU, and run with one.

#include "tilejit/custom.hpp"

namespace tilejit {

/// Each writes `out` from `x`, both f32 matrices of at most one tile.
inline Custom tile_kernel(std::map<std::string, TileSpec> tiles, const std::string& body) {
  return {.name = "test",
          .tiles = std::move(tiles),
          .parameters = {{"x", Parameter::Kind::matrix}, {"out", Parameter::Kind::matrix}},
          .body = body};
}

/// Rows [32, 64) of this tile are no window: they are rows 8 to 15 of each 16.
inline Custom negate_slice() {
  return tile_kernel(
      {{"Tile", wgmma_accumulator(32)}, {"Lower", SliceSpec{"Tile", {32, 16}, {64, 32}}}}, R"(
    Tile<f32> all;
    load(all, x);
    Lower<f32> from_registers, from_memory;
    load(from_registers, all);
    load(from_memory, x);
    for (int i = 0; i < from_memory.slots; ++i) from_memory[i] -= 2 * from_registers[i];
    store(all, from_memory);
    store(out, all);
    for (int i = 0; i < from_memory.slots; ++i) from_memory[i] += from_memory.row(i) * 0.5F;
    store(out, from_memory);
  )");
}

/// In as one distribution, and out as another.
inline Custom through_shared(const SharedTile& tile) {
  return tile_kernel({{"In", coalesced({4, 16, 32}, 128, 8)},
                      {"Stage", SharedSpec{tile, 2}},
                      {"Out", transposed(coalesced({32, 64}, 64, 4))}},
                     R"(
    In<f32> in;
    load(in, x);
    store(Stage{3}, in);
    __syncthreads();
    Out<f64> result;
    load(result, Stage{1});
    store(out, result);
  )");
}

inline std::vector<SharedTile> shared_tile_samples() {
  return {SharedTile::swizzled(DType::f16, {64, 32}),
          SharedTile::swizzled(DType::f32, {64, 32}, Major::column),
          SharedTile(DType::i16, parse_swizzled_layout("(64,32):(34,1)")),
          SharedTile(DType::f32, parse_swizzled_layout("Sw<5,0,5> o (64,32):(32,1)"))};
}

/// `x · xᵀ` for a 128×32 matrix, of whose product the first 48 columns are kept.
inline Custom square(Major major) {
  return tile_kernel({{"A", SharedSpec{SharedTile::swizzled(DType::f16, {128, 32}, major)}},
                      {"B", SharedSpec{SharedTile::swizzled(DType::f16, {48, 32}, major)}},
                      {"T", coalesced({128, 32}, 128, 4)},
                      {"Top", coalesced({48, 32}, 128, 4)},
                      {"Sum", WgmmaSpec{"A", "B"}}},
                     R"(
    T<f16> a;
    Top<f16> b;
    load(a, x);
    load(b, x);
    store(A{}, a);
    store(B{}, b);
    sync_shared();
    Sum<> sum;
    wgmma(sum, A{}, B{});
    store(out, sum);
  )");
}

}  // namespace tilejit
