// An engine in C++, for the mock driver. It launches as it exits, from a static runtime.

#include <array>
#include <iostream>

#include <tilejit/tilejit.hpp>

namespace {

struct Engine {
  tilejit::Runtime runtime;
  alignas(16) std::array<float, 64> memory{};

  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  ~Engine() { fill(tilejit::Constant{0}); }

  void fill(const tilejit::Pattern& pattern) const noexcept {
    try {
      runtime.fill(tilejit::Tensor(memory.data(), tilejit::DType::f32, {64}), pattern);
    } catch (const tilejit::Error& error) {
      std::cout << "caught: " << error.what() << '\n';
    }
  }
};

const Engine engine;

}  // namespace

int main() {
  engine.fill(tilejit::Constant{1});
  engine.fill(tilejit::Cyclic{0});
  std::cout << to_string(coalesce(tilejit::parse_layout("(2,6):(1,2)"))) << '\n';
}
