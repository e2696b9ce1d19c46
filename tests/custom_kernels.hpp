#pragma once

// Users' kernels that are compiled with no GPU, and run with one.

#include "tests/seeded.hpp"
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

/// A register tile, and the number of threads in the block that reduces it.
struct ReductionCase {
  Distribution tile;
  int threads;
};

/// A tile of rank 2 whose factors go in any order to threads, slots and copies.
inline Distribution random_distribution(Seeded& random) {
  Encoding encoding = {.h = {{1}, {1}}, .p = {{{1, 0}}}, .y = {{2, 0}}};
  int64_t threads = 1;
  int64_t slots = 1;
  for (int i = 0; i < 9; ++i) {
    const auto length = random.pick<int64_t>({2, 2, 2, 3, 4, 5, 6, 8});
    const int major = random.pick({0, 1, 1, 2, 2, 2});
    const bool is_slot = major > 0 && random.between(0, 2) == 0;
    int64_t& count = is_slot ? slots : threads;
    if (count * length > (is_slot ? 16 : 512)) continue;
    count *= length;
    std::vector<int64_t>& lengths = major == 0 ? encoding.r : encoding.h[major - 1];
    std::vector<Factor>& digits = is_slot ? encoding.y : encoding.p[0];
    digits.insert(digits.begin() + random.between(0, std::ssize(digits)),
                  {major, static_cast<int>(lengths.size())});
    lengths.push_back(length);
  }
  return Distribution(encoding);
}

inline std::vector<ReductionCase> reduction_samples() {
  std::vector<ReductionCase> samples = {
      {coalesced({2560}, 256, 4), 256},  // Two threads hold each element of this and the next.
      {coalesced({3584}, 256, 4), 256},
      {coalesced({7, 11}, 64, 4), 64},      // Every thread holds all of it.
      {coalesced({3, 5, 96}, 96, 4), 100},  // The last warp is not whole.
      {coalesced({8, 512}, 512, 4), 512},   // Its columns take turns in shared memory.
      {wgmma_accumulator(24), 128},         // Shuffles alone reduce its rows.
      {wgmma_accumulator(24), 256},         // The second warpgroup repeats the first.
      {mma_b({.warps = {2, 3}}), 192}};
  Seeded random(4);
  for (int i = 0; i < 6; ++i) {
    const Distribution tile = random_distribution(random);
    samples.push_back({tile, static_cast<int>(tile.threads() + random.pick({0, 0, 7, 64}))});
  }
  return samples;
}

/// Each thread writes six numbers for each of its slots, to a row of `out` of its own: the sum and
/// the maximum of the tile, of the slot's row and of its column.
inline Custom reductions(const ReductionCase& sample) {
  Custom kernel = tile_kernel({{"Tile", sample.tile}}, R"(
    Tile<f32> tile;
    load(tile, x);
    const f32 sum = block_sum(tile), most = block_max(transposed(tile));
    const Tile<f32> row_sums = row_sum(tile), row_mosts = row_max(tile);
    const auto column_sums = row_sum(transposed(tile)), column_mosts = row_max(transposed(tile));
    f32* to = out.at(threadIdx.x, 0).first;
    for (int i = 0; i < tile.slots; ++i) {
      const f32 results[] = {sum, most, row_sums[i], row_mosts[i], column_sums[i], column_mosts[i]};
      for (f32 result : results) *to++ = result;
    }
  )");
  kernel.threads = sample.threads;
  return kernel;
}

/// Reduces a 64×32 matrix of small integers in several types. The last thread writes the results.
inline Custom reductions_of_other_types() {
  return tile_kernel(
      {{"Tile", wgmma_accumulator(32)}, {"Lower", SliceSpec{"Tile", {32, 16}, {64, 32}}}}, R"(
    Tile<bf16> narrow;
    Tile<i8> small;
    Tile<f64> wide;
    Tile<i64> large;
    Lower<f32> slice;
    load(narrow, x), load(small, x), load(wide, x), load(large, x), load(slice, x);
    Tile<f64> with_nan = wide;
    if (threadIdx.x == 77) with_nan[3] = bit_cast<f64>(~0ULL);
    const f64 results[] = {block_sum(narrow), f64(block_sum(small)), block_sum(wide),
                           f64(block_sum(large)), block_max(narrow), f64(block_max(small)),
                           block_max(wide), f64(block_max(large)), block_sum(slice),
                           f64(isnan(block_max(with_nan)))};
    if (threadIdx.x == blockDim.x - 1) {
      for (int i = 0; i < 10; ++i) out.first[i] = results[i];
    }
  )");
}

/// Takes the two numbers in each row of `x` as values of this type, and writes what each operator
/// gives to the same row of `out`.
inline Custom arithmetic_on(const std::string& type) {
  return tile_kernel({}, "using T = " + type + R"(;
    for (int row = threadIdx.x; row < x.rows; row += blockDim.x) {
      const T a = convert<T>(x.at(row, 0).first[0]), b = convert<T>(x.at(row, 0).first[1]);
      T sum = a, difference = a, product = a, quotient = a;
      sum += b, difference -= convert<f32>(b), product *= convert<f64>(b), quotient /= b;
      f32 wide = convert<f32>(a);
      wide += b;
      const T rounded[] = {a + b, a - b, a * b, a / b, sum, difference, product, quotient, -a, 3 * a};
      const f32 others[] = {a * convert<f32>(b), wide, f32(a < b), f32(a <= b), f32(a > b),
                            f32(a >= b), f32(a == b), f32(a != b)};
      f32* to = out.at(row, 0).first;
      for (T value : rounded) *to++ = convert<f32>(value);
      for (f32 value : others) *to++ = value;
    }
  )");
}

/// Writes 1, 2 and 3 to `out` if its own functions are called, and not tilejit's.
inline Custom own_helpers() {
  Custom kernel = tile_kernel({{"Row", coalesced({512}, 128, 4)}}, R"(
    Row<f32> row;
    out.first[0] = block_sum(row);
    out.first[1] = block_max(0);
    out.first[2] = bf16{} + bf16{};
  )");
  kernel.source = R"(
    template <class Tile> __device__ f32 block_sum(const Tile&) { return 1; }
    __device__ f32 block_max(f32) { return 2; }
    __device__ f32 operator+(bf16, bf16) { return 3; }
  )";
  return kernel;
}

/// In each of 50 rounds, adds 1 to the 64×32 matrix `x` with ordinary stores, and loads it back by
/// TMA, through `same`, into a shared tile that ordinary stores have just cleared.
inline Custom stores_then_tma() {
  return {.name = "test",
          .tiles = {{"Stage", SharedSpec{SharedTile::swizzled(DType::f32, {64, 32})}},
                    {"Tile", coalesced({64, 32}, 128, 4)}},
          .parameters = {{"x", Parameter::Kind::matrix},
                         {.name = "same", .kind = Parameter::Kind::tma_load, .tile = "Stage"}},
          .body = R"(
    Tile<f32> tile;
    load(tile, x);
    for (u32 round = 0; round < 50; ++round) {
      for (f32& value : tile) value += 1;
      store(x, tile);
      store(Stage{round}, Tile<f32>{});
      __syncthreads();
      tma_load(Stage{round}, same, 0, 0);
      tma_wait(Stage{round});
      load(tile, Stage{round});
    }
  )"};
}

}  // namespace tilejit
