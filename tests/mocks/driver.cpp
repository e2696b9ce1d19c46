// A libcuda.so.1 for CUDA $MOCK_DRIVER_VERSION, whose functions all succeed and do nothing.

#include <cuda.h>

#include <cstdio>
#include <cstring>
#include <string>

#include "runtime/environment.hpp"

namespace {

CUresult succeed() { return CUDA_SUCCESS; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned) {
  std::puts("driver initialised");
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = std::stoi(tilejit::environment("MOCK_DRIVER_VERSION"));
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  *function = std::strcmp(name, "cuDriverGetVersion") == 0
                  ? reinterpret_cast<void*>(cuDriverGetVersion)
                  : reinterpret_cast<void*>(succeed);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
