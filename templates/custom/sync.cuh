#pragma once

#include "ptx/base.cuh"

namespace tilejit_sync {

// `__syncthreads()`, after which TMA and wgmma also see what threads have stored in shared memory.
// The pack, which is always empty, makes it a worse match than a user's own function of this name.
template <class... None>
TJ_DEVICE void sync_shared(typename None::Type... /*none*/) {
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  __syncthreads();
}

}  // namespace tilejit_sync

using namespace tilejit_sync;
