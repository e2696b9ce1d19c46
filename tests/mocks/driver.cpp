// A libcuda.so.1 for CUDA $MOCK_DRIVER_VERSION, with two Hopper GPUs of 114 SMs. It runs nothing,
// and prints each launch. Like the real one, it cannot be used in a fork of a process that has
// initialised it.
//
// For the tuner: the card's name ends in $MOCK_CARD. A GEMM takes twice as long unless its name
// holds $MOCK_FAST, and its output differs if its name holds $MOCK_WRONG. $MOCK_QUIET stops the
// printing.
//
// $MOCK_VERBOSE also prints loads and waits. Stream 99 is always being captured.

#include <cuda.h>
#include <unistd.h>

#include <bit>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "runtime/environment.hpp"

namespace {

pid_t initialised_by = 0;

/// The primary context of device d is d + 1. It is never destroyed, since hosts launch as they
/// exit.
thread_local auto& contexts = *new std::vector<uintptr_t>;

constexpr uintptr_t kFirstAddress = uintptr_t{1} << 56;

thread_local const char* last_gemm = "";

bool last_gemm_is(const char* variable) {
  const std::string part = tilejit::environment(variable);
  return !part.empty() && std::strstr(last_gemm, part.c_str()) != nullptr;
}

bool is_quiet() { return !tilejit::environment("MOCK_QUIET").empty(); }

CUresult if_initialised() {
  return initialised_by == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

template <class T, class Value>
CUresult answer(T* place, Value value) {
  *place = value;
  return if_initialised();
}

CUresult attribute(int* value, CUdevice_attribute which) {
  return answer(value, which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9
                       : which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT   ? 114
                                                                             : 0);
}

CUresult primary_context(uintptr_t* context, CUdevice device) {
  return answer(context, device + 1);
}

CUresult current_context(uintptr_t* context) {
  return answer(context, contexts.empty() ? 0 : contexts.back());
}

CUresult stream_context(CUstream, uintptr_t* context) { return current_context(context); }

CUresult current_device(CUdevice* device) {
  return contexts.empty() ? CUDA_ERROR_INVALID_CONTEXT
                          : answer(device, static_cast<int>(contexts.back()) - 1);
}

CUresult push(uintptr_t context) {
  contexts.push_back(context);
  return if_initialised();
}

CUresult pop() {
  contexts.pop_back();
  return if_initialised();
}

CUresult get_kernel(const char** kernel, CUlibrary, const char* name) {
  return answer(kernel, strdup(name));
}

CUresult launch(const CUlaunchConfig* config, const char* kernel) {
  if (std::strstr(kernel, "gemm") != nullptr) last_gemm = kernel;
  if (is_quiet()) return if_initialised();
  std::printf("launched %s on device %zu in stream %zu\n", kernel, contexts.back() - 1,
              std::bit_cast<uintptr_t>(config->hStream));
  return std::fflush(stdout) == 0 ? if_initialised() : CUDA_ERROR_UNKNOWN;
}

CUresult tell(const std::string& event) {
  if (!tilejit::environment("MOCK_VERBOSE").empty()) std::puts(event.c_str());
  return std::fflush(stdout) == 0 ? if_initialised() : CUDA_ERROR_UNKNOWN;
}

CUresult load_library() { return tell("loaded a library"); }

CUresult capture_status(uintptr_t stream, CUstreamCaptureStatus* status) {
  return answer(status,
                stream == 99 ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult record_event(CUevent, uintptr_t stream) {
  return tell("recorded stream " + std::to_string(stream));
}

CUresult wait_for_event(uintptr_t stream) {
  return tell("held back stream " + std::to_string(stream));
}

CUresult synchronize(uintptr_t stream) { return tell("finished stream " + std::to_string(stream)); }

CUresult name_of(char* name, int size) {
  return answer(name + ("Mock " + tilejit::environment("MOCK_CARD")).copy(name, size - 1), '\0');
}

CUresult allocate(uintptr_t* address, size_t bytes) {
  static uintptr_t next = kFirstAddress;
  if (bytes > size_t{80} << 30) return CUDA_ERROR_OUT_OF_MEMORY;
  return answer(address, std::exchange(next, next + (bytes | 511) + 1));
}

CUresult copy(char* to, const char*, size_t bytes) {
  if (std::bit_cast<uintptr_t>(to) < kFirstAddress)
    std::memset(to, last_gemm_is("MOCK_WRONG") ? 1 : 0, bytes);
  return if_initialised();
}

CUresult elapsed(float* milliseconds) {
  return answer(milliseconds, last_gemm_is("MOCK_FAST") ? 1.0F : 2.0F);
}

template <class Function>
void* address_of(Function* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned) {
  if (initialised_by == 0) {
    initialised_by = getpid();
    if (!is_quiet()) std::puts("driver initialised");
  }
  return if_initialised();
}

CUresult cuDriverGetVersion(int* version) {
  *version = std::stoi(tilejit::environment("MOCK_DRIVER_VERSION"));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) { return answer(count, 2); }

CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  const std::map<std::string, void*> functions = {
      {"cuDriverGetVersion", address_of(cuDriverGetVersion)},
      {"cuDeviceGetCount", address_of(cuDeviceGetCount)},
      {"cuDeviceGetAttribute", address_of(attribute)},
      {"cuDevicePrimaryCtxRetain", address_of(primary_context)},
      {"cuDeviceGetName", address_of(name_of)},
      {"cuMemAlloc", address_of(allocate)},
      {"cuMemAllocAsync", address_of(allocate)},
      {"cuMemcpyAsync", address_of(copy)},
      {"cuEventElapsedTime", address_of(elapsed)},
      {"cuCtxGetCurrent", address_of(current_context)},
      {"cuCtxGetDevice", address_of(current_device)},
      {"cuCtxPushCurrent", address_of(push)},
      {"cuCtxPopCurrent", address_of(pop)},
      {"cuStreamGetCtx", address_of(stream_context)},
      {"cuStreamIsCapturing", address_of(capture_status)},
      {"cuEventRecord", address_of(record_event)},
      {"cuStreamWaitEvent", address_of(wait_for_event)},
      {"cuStreamSynchronize", address_of(synchronize)},
      {"cuLibraryLoadData", address_of(load_library)},
      {"cuLibraryGetKernel", address_of(get_kernel)},
      {"cuLaunchKernelEx", address_of(launch)}};
  *function = functions.contains(name) ? functions.at(name) : address_of(if_initialised);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
