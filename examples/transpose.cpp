// A user's kernel with shared tiles: a transpose that loads and stores through TMA.

#include <iostream>
#include <numeric>

#include "examples/managed.hpp"
#include "tilejit/tilejit.hpp"

using tilejit::DType;
using tilejit::MatrixCoord;
using tilejit::SharedSpec;
using tilejit::SharedTile;
using tilejit::Tensor;
using Kind = tilejit::Parameter::Kind;

int main() try {
  const MatrixCoord tile(64, 32);
  const tilejit::Custom transpose = {
      .name = "transpose",
      .threads = 256,
      .tiles = {{"In", SharedSpec{SharedTile::swizzled(DType::f32, tile)}},
                {"Out", SharedSpec{SharedTile::swizzled(DType::f32, {tile.column(), tile.row()})}},
                {"Part", tilejit::coalesced(tile, /*threads=*/256, /*vector=*/4)}},
      .parameters = {{.name = "x", .kind = Kind::tma_load, .tile = "In"},
                     {.name = "y", .kind = Kind::tma_store, .tile = "Out"}},
      .body = R"(
        const int row = blockIdx.y * In::rows, column = blockIdx.x * In::columns;
        tma_load(In{}, x, row, column);
        tma_wait(In{});

        Part<f32> part;
        load(part, In{});
        store(Out{}, transposed(part));
        tma_store(y, Out{}, column, row);
      )"};

  const MatrixCoord size(1000, 300);  // TMA masks the tiles at the edges.
  const auto x = managed<float>(size.product());
  const auto y = managed<float>(size.product(), -1);
  std::iota(x.begin(), x.end(), 0.0F);

  const MatrixCoord grid = ceil_div(size, tile);
  tilejit::Runtime().plan(transpose).run(
      {{"grid_x", grid.column()},
       {"grid_y", grid.row()},
       {"x", Tensor(x.data(), DType::f32, {size.row(), size.column()})},
       {"y", Tensor(y.data(), DType::f32, {size.column(), size.row()})}});
  check(cudaDeviceSynchronize());

  for (int64_t i = 0; i < size.product(); ++i) {
    const int64_t mirrored = i % size.column() * size.row() + i / size.column();
    if (y[mirrored] != x[i]) throw std::runtime_error("a wrong result");
  }
  std::cout << to_string(size) << " transposed: right\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
