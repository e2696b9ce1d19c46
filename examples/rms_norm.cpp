// A user's kernel with one register tile: RMSNorm, a row to each block.

#include <cmath>
#include <iostream>

#include "examples/managed.hpp"
#include "tilejit/tilejit.hpp"

using tilejit::DType;
using tilejit::Tensor;
using Kind = tilejit::Parameter::Kind;

int main() try {
  const tilejit::Custom rms_norm = {
      .name = "rms_norm",
      .threads = 256,
      .tiles = {{"Row", tilejit::coalesced({4096}, /*threads=*/256, /*vector=*/4)}},
      .constants = {{"kWarps", 256 / 32}},
      .parameters = {{"x", Kind::matrix, DType::f32},
                     {"weight", Kind::matrix, DType::f32},
                     {"out", Kind::matrix, DType::f32},
                     {"epsilon", Kind::scalar, DType::f32}},
      .body = R"(
        Row<f32> row, scale;
        load(row, x.at(blockIdx.x, 0));  // Columns past the edge read as zero.
        load(scale, weight);

        f32 squares = 0;
        for (f32 value : row) squares += value * value;
        for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);
        __shared__ f32 of_warp[kWarps];
        of_warp[warp_index()] = squares;
        __syncthreads();
        f32 total = 0;
        for (f32 part : of_warp) total += part;

        const f32 factor = rsqrtf(total / x.columns + epsilon);
        for (int slot = 0; slot < row.slots; ++slot) row[slot] *= factor * scale[slot];
        store(out.at(blockIdx.x, 0), row);
      )"};
  const auto plan = tilejit::Runtime().plan(rms_norm);

  constexpr int64_t kRows = 5;
  for (const int64_t width : {4096, 1001}) {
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
