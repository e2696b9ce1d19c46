#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>

#include "codegen/base/target.hpp"

namespace tilejit {

/// Opens and initialises the driver on first use. Throws `unavailable` with what to do about it.
void* driver_symbol(const char* name, int version);

[[noreturn]] void fail_in_driver(const char* name, CUresult result);

template <class Pointer>
class DriverFunction;

/// One driver function, at the version that has this signature. Calling it throws on failure.
template <class... Args>
class DriverFunction<CUresult (*)(Args...)> {
 public:
  DriverFunction(const char* name, int version)
      : name_(name), function_(reinterpret_cast<Pointer>(driver_symbol(name, version))) {}

  void operator()(Args... args) const {
    if (const CUresult result = function_(args...); result != CUDA_SUCCESS) {
      fail_in_driver(name_, result);
    }
  }

  CUresult unchecked(Args... args) const { return function_(args...); }

 private:
  using Pointer = CUresult (*)(Args...);

  const char* name_;
  Pointer function_;
};

/// Declares the member `member` for the driver's `function` as it has been since `version`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TILEJIT_DRIVER_FUNCTION(member, function, version) \
  ::tilejit::DriverFunction<PFN_##function##_v##version> member { #function, version }
// NOLINTEND(bugprone-macro-parentheses)

struct Driver {
  TILEJIT_DRIVER_FUNCTION(get_version, cuDriverGetVersion, 2020);
  TILEJIT_DRIVER_FUNCTION(device_count, cuDeviceGetCount, 2000);
  TILEJIT_DRIVER_FUNCTION(device_name, cuDeviceGetName, 2000);
  TILEJIT_DRIVER_FUNCTION(device_attribute, cuDeviceGetAttribute, 2000);
  TILEJIT_DRIVER_FUNCTION(retain_primary_context, cuDevicePrimaryCtxRetain, 7000);
  TILEJIT_DRIVER_FUNCTION(current_context, cuCtxGetCurrent, 4000);
  TILEJIT_DRIVER_FUNCTION(current_device, cuCtxGetDevice, 2000);
  TILEJIT_DRIVER_FUNCTION(push_context, cuCtxPushCurrent, 4000);
  TILEJIT_DRIVER_FUNCTION(pop_context, cuCtxPopCurrent, 4000);
  TILEJIT_DRIVER_FUNCTION(stream_context, cuStreamGetCtx, 9020);
  TILEJIT_DRIVER_FUNCTION(pointer_attribute, cuPointerGetAttribute, 4000);
  TILEJIT_DRIVER_FUNCTION(allocate_in_stream, cuMemAllocAsync, 11020);
  TILEJIT_DRIVER_FUNCTION(free_in_stream, cuMemFreeAsync, 11020);
  TILEJIT_DRIVER_FUNCTION(load_library, cuLibraryLoadData, 12000);
  TILEJIT_DRIVER_FUNCTION(get_kernel, cuLibraryGetKernel, 12000);
  TILEJIT_DRIVER_FUNCTION(get_function, cuKernelGetFunction, 12000);
  TILEJIT_DRIVER_FUNCTION(set_kernel_attribute, cuKernelSetAttribute, 12000);
  TILEJIT_DRIVER_FUNCTION(encode_tensor_map, cuTensorMapEncodeTiled, 12000);
  TILEJIT_DRIVER_FUNCTION(launch, cuLaunchKernelEx, 11060);
};

const Driver& driver();

/// The CUDA version that the driver supports, as 1000 × major + 10 × minor.
int driver_version();

/// The same without initialising the driver, or zero if there is none.
int installed_driver_version();

/// Prints such a number as "13.0".
std::string cuda_version_text(int version);

Target target_of(CUdevice device);

struct Card {
  Target target;
  std::string name{};  ///< As the driver gives it. Empty for any card of that target.
};

Card card_of(CUdevice device);
std::string device_name(CUdevice device);

/// The device of the current context, or else the first.
CUdevice default_device();

}  // namespace tilejit
