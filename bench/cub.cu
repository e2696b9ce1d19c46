#include <stdexcept>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "bench/cub.hpp"

namespace tilejit::bench {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
cudaError_t sum(void* workspace, size_t& bytes, const void* in, void* out, int length,
                cudaStream_t stream) {
  return cub::DeviceScan::InclusiveSum(workspace, bytes, static_cast<const T*>(in),
                                       static_cast<T*>(out), length, stream);
}

}  // namespace

void cub_inclusive_sum(void* workspace, size_t& bytes, const void* in, void* out, int length,
                       bool is_float, CUstream_st* stream) {
  check((is_float ? sum<float> : sum<int>)(workspace, bytes, in, out, length, stream));
}

void cub_sort_pairs(void* workspace, size_t& bytes, const void* keys, void* out_keys,
                    const void* values, void* out_values, int length, int bits,
                    CUstream_st* stream) {
  check(cub::DeviceRadixSort::SortPairs(
      workspace, bytes, static_cast<const unsigned*>(keys), static_cast<unsigned*>(out_keys),
      static_cast<const unsigned*>(values), static_cast<unsigned*>(out_values), length, 0, bits,
      stream));
}

}  // namespace tilejit::bench
