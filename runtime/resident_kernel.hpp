#pragma once

#include <string>

#include "runtime/driver.hpp"

namespace tilejit {

/// Hands a cubin to the driver, once for the whole process, and returns its kernel of this name.
/// Kernels are never unloaded, since queued work and captured graphs may use them after their
/// runtime is gone. So runtimes share them, or each new one would leak a copy.
CUkernel resident_kernel(const std::string& cubin, const std::string& name, int max_shared_bytes,
                         CUdevice device);

}  // namespace tilejit
