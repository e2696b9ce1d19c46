#pragma once

#include "runtime/shared_library.hpp"

namespace tilejit {

/// Finds an NVRTC that is new enough. Throws `unavailable` with what was tried and what to install.
SharedLibrary open_nvrtc();

/// As 1000 × major + 10 × minor.
int version_of_nvrtc(const SharedLibrary& library);

}  // namespace tilejit
