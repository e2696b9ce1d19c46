#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace tilejit {

/// The same draws on every run and with every standard library.
class Seeded {
 public:
  explicit Seeded(uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }

  /// From 1 to `most`, with each order of magnitude as likely as any other.
  int64_t size(int64_t most) {
    return std::llround(std::pow(double(most), double(between(0, 1 << 20)) / (1 << 20)));
  }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tilejit
