#pragma once

#include <cstdint>

namespace tilejit::bench {

/// How often this thread has called `operator new`. Linking allocations.cpp replaces that operator.
int64_t allocations();

}  // namespace tilejit::bench
