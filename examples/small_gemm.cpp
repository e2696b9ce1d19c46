// A user's kernel as a JSON problem: the wgmma GEMM in kernels/small_gemm.json.

#include <bit>
#include <fstream>
#include <iostream>
#include <sstream>

#include "examples/managed.hpp"
#include "tilejit/tilejit.hpp"

using tilejit::DType;
using tilejit::Tensor;

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : KERNELS;
  std::ostringstream json;
  json << std::ifstream(folder / "small_gemm.json").rdbuf();
  const auto plan = tilejit::Runtime().plan(tilejit::Problem::from_json(json.str(), folder));

  constexpr int64_t kM = 200;
  constexpr int64_t kN = 150;
  constexpr int64_t kK = 328;
  const auto value = [](int64_t i) { return float(i * i % 13 - 6); };  // Exact in bf16.
  const auto ab = managed<uint16_t>((kM + kN) * kK);
  for (int64_t i = 0; i < std::ssize(ab); ++i) ab[i] = std::bit_cast<uint32_t>(value(i)) >> 16;
  const auto out = managed<float>(kM * kN, 0.5);

  const auto grid = ceil_div(tilejit::MatrixCoord(kM, kN), tilejit::MatrixCoord(128, 96));
  plan.run({{"grid_x", grid.column()},
            {"grid_y", grid.row()},
            {"a", Tensor(ab.data(), DType::bf16, {kM, kK})},
            {"b", Tensor(&ab[kM * kK], DType::bf16, {kN, kK})},
            {"out", Tensor(out.data(), DType::f32, {kM, kN})},
            {"k", kK}});
  check(cudaDeviceSynchronize());

  for (int64_t i = 0; i < kM * kN; ++i) {
    float right = 0;
    for (int64_t k = 0; k < kK; ++k)
      right += value(i / kN * kK + k) * value((kM + i % kN) * kK + k);
    if (out[i] != right) throw std::runtime_error("a wrong result");
  }
  std::cout << "every output is exact\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
