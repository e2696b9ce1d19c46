#include "runtime/driver.hpp"

#include <array>

#include "codegen/base/refuse.hpp"
#include "runtime/environment.hpp"
#include "runtime/shared_library.hpp"

namespace tilejit {
namespace {

constexpr int kOldestDriver = 12000;

std::string describe(PFN_cuGetProcAddress_v12000 find, CUresult result) {
  void* function = nullptr;
  const char* text = nullptr;
  find("cuGetErrorString", &function, 6000, CU_GET_PROC_ADDRESS_DEFAULT, nullptr);
  if (function != nullptr) reinterpret_cast<PFN_cuGetErrorString_v6000>(function)(result, &text);
  return fmt::format("{} (CUDA error {})", text == nullptr ? "unknown" : text, int{result});
}

PFN_cuGetProcAddress_v12000 open_driver() {
  const SharedLibrary library("libcuda.so.1");
  if (!library) {
    fail(ErrorCode::unavailable,
         "no NVIDIA driver was found ({}); launching needs a GPU and a driver for CUDA {} or newer",
         library.failure(), cuda_version_text(kOldestDriver));
  }
  int version = 0;
  library.function<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion")(&version);
  if (version < kOldestDriver) {
    fail(ErrorCode::unavailable, "the NVIDIA driver is for CUDA {}; install one for {} or newer",
         cuda_version_text(version), cuda_version_text(kOldestDriver));
  }
  const auto find = library.function<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2");
  if (const CUresult result = library.function<PFN_cuInit_v2000>("cuInit")(0)) {
    fail(ErrorCode::unavailable,
         "the NVIDIA driver found no usable GPU: {}; check nvidia-smi and CUDA_VISIBLE_DEVICES",
         describe(find, result));
  }
  return find;
}

PFN_cuGetProcAddress_v12000 symbol_finder() {
  static const auto find = open_driver();
  return find;
}

}  // namespace

void* driver_symbol(const char* name, int version) {
  // A missing symbol is reported as success, with a null pointer.
  void* function = nullptr;
  symbol_finder()(name, &function, version, CU_GET_PROC_ADDRESS_DEFAULT, nullptr);
  if (function == nullptr) {
    fail(ErrorCode::unavailable, "the NVIDIA driver has no {}; install one for CUDA {} or newer",
         name, cuda_version_text(version));
  }
  return function;
}

void fail_in_driver(const char* name, CUresult result) {
  fail(ErrorCode::driver_failed, "{} failed: {}", name, describe(symbol_finder(), result));
}

const Driver& driver() {
  static const Driver functions;
  return functions;
}

int driver_version() {
  int version = 0;
  driver().get_version(&version);
  return version;
}

int installed_driver_version() {
  int version = 0;
  if (const SharedLibrary library("libcuda.so.1"); library) {
    library.function<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion")(&version);
  }
  return version;
}

std::string cuda_version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string device_name(CUdevice device) {
  std::array<char, 256> name{};
  driver().device_name(name.data(), name.size(), device);
  return name.data();
}

Target target_of(CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver().device_attribute(&value, which, device);
    return value;
  };
  Target target =
      identify_target(10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                      attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), device_name(device));
  if (target.sm < kOldestSm) {
    fail(ErrorCode::unavailable, "{} is {}, but tilejit needs sm_{} or newer", device_name(device),
         target.architecture(), kOldestSm);
  }
  // A driver gives 0 for what it does not know.
  const auto take = [](int& figure, int64_t reported) {
    if (reported > 0) figure = static_cast<int>(reported);
  };
  const int64_t bus_bytes = attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  take(target.rates.megahertz, attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000);
  take(target.rates.memory_gb_per_second,
       2 * bus_bytes * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1'000'000);
  take(target.rates.l2_mib, attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) >> 20);
  take(target.reported_shared_bytes,
       attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  const std::string card = environment("TILEJIT_STAND_IN");
  return card.empty() ? target : standing_in_for(card, target);
}

Card card_of(CUdevice device) { return {target_of(device), device_name(device)}; }

CUdevice default_device() {
  CUdevice device = 0;
  return driver().current_device.unchecked(&device) == CUDA_SUCCESS ? device : 0;
}

}  // namespace tilejit
