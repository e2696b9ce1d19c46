#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// An array that both the host and the GPU can use, for the life of the program.
template <class T>
std::span<T> managed(int64_t count, T value = {}) {
  void* memory = nullptr;
  check(cudaMallocManaged(&memory, count * sizeof(T)));
  const std::span<T> values(static_cast<T*>(memory), count);
  std::ranges::fill(values, value);
  return values;
}
