#include "runtime/resident_kernel.hpp"

#include <tuple>

#include "runtime/once_map.hpp"

namespace tilejit {

CUkernel resident_kernel(const std::string& cubin, const std::string& name, int max_shared_bytes,
                         CUdevice device) {
  // Never destroyed, since a static Runtime may be used while the process exits.
  static auto& kernels =
      *new OnceMap<std::tuple<std::string, int, CUdevice, std::string>, CUkernel>;
  return kernels.get({name, max_shared_bytes, device, cubin}, [&] {
    CUlibrary library = nullptr;
    driver().load_library(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    CUkernel kernel = nullptr;
    driver().get_kernel(&kernel, library, name.c_str());
    driver().set_kernel_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, max_shared_bytes,
                                  kernel, device);
    return kernel;
  });
}

}  // namespace tilejit
