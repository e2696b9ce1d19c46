// A user's kernel with one register tile: RMSNorm, a row to each block.

#include <cmath>
#include <iostream>
#include <utility>

#include "examples/managed.hpp"
#include "tilejit/tilejit.hpp"

using tilejit::DType;
using tilejit::Tensor;
using Kind = tilejit::Parameter::Kind;

namespace {

tilejit::Custom rms_norm(int64_t width) {
  return {.name = "rms_norm",
          .threads = 256,
          .tiles = {{"Row", tilejit::coalesced({width}, /*threads=*/256, /*vector=*/4)}},
          .parameters = {{"x", Kind::matrix, DType::f32},
                         {"weight", Kind::matrix, DType::f32},
                         {"out", Kind::matrix, DType::f32},
                         {"epsilon", Kind::scalar, DType::f32}},
          .body = R"(
            Row<f32> row, scale, squares;
            load(row, x.at(blockIdx.x, 0));  // Columns past the edge read as zero.
            load(scale, weight);

            for (int slot = 0; slot < row.slots; ++slot) squares[slot] = row[slot] * row[slot];
            const f32 factor = rsqrtf(block_sum(squares) / x.columns + epsilon);

            for (int slot = 0; slot < row.slots; ++slot) row[slot] *= factor * scale[slot];
            store(out.at(blockIdx.x, 0), row);
          )"};
}

}  // namespace

int main() try {
  const tilejit::Runtime runtime;
  constexpr int64_t kRows = 5;
  // A tile serves rows of its own width, and narrower ones.
  for (const auto& [tile_width, width] :
       {std::pair<int64_t, int64_t>{4096, 4096}, {4096, 1001}, {2560, 2560}, {3584, 3584}}) {
    const auto plan = runtime.plan(rms_norm(tile_width));
    const auto x = managed<float>(kRows * width);
    const auto weight = managed<float>(width);
    const auto out = managed<float>(kRows * width, NAN);
    for (size_t i = 0; i < x.size(); ++i) weight[i % width] = x[i] = std::sin(float(i));

    plan.run({{"grid_x", kRows},
              {"x", Tensor(x.data(), DType::f32, {kRows, width})},
              {"weight", Tensor(weight.data(), DType::f32, {width})},
              {"out", Tensor(out.data(), DType::f32, {kRows, width})},
              {"epsilon", 1e-5}});
    check(cudaDeviceSynchronize());

    for (int64_t first = 0; first < kRows * width; first += width) {
      double squares = 0;
      for (const double value : x.subspan(first, width)) squares += value * value;
      for (int64_t i = 0; i < width; ++i) {
        const double right = x[first + i] * weight[i] / std::sqrt(squares / double(width) + 1e-5);
        const bool is_close = std::abs(out[first + i] - right) < 1e-5;
        if (!is_close) throw std::runtime_error("a wrong result");
      }
    }
    std::cout << "rows of " << width << ": right\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
