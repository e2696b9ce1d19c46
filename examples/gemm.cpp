// One linear layer, prepared once and then run for several numbers of tokens.

#include <algorithm>
#include <cstdint>
#include <iostream>

#include "examples/managed.hpp"
#include "tilejit/tilejit.hpp"

namespace {

constexpr int64_t kMostTokens = 64;
constexpr int64_t kN = 4096;
constexpr int64_t kK = 1024;
constexpr uint16_t kBf16One = 0x3f80;

}  // namespace

int main() try {
  using tilejit::DType;
  using tilejit::Tensor;
  const auto x = managed(kMostTokens * kK, kBf16One);
  const auto w = managed(kN * kK, kBf16One);
  const auto y = managed(kMostTokens * kN, 0.0F);

  const tilejit::Runtime runtime;
  const auto plan = runtime.plan({.n = kN, .k = kK, .dtype = DType::bf16, .out_dtype = DType::f32});
  plan.prepare({1, kMostTokens});

  for (const int64_t m : {1, 20, 64}) {
    plan.run({.a = Tensor(x.data(), DType::bf16, {m, kK}),
              .b = Tensor(w.data(), DType::bf16, {kN, kK}),
              .out = Tensor(y.data(), DType::f32, {m, kN})});
    check(cudaDeviceSynchronize());
    if (std::ranges::count(y, float{kK}) != m * kN) throw std::runtime_error("a wrong result");
    std::cout << m << " tokens: every output is " << kK << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
