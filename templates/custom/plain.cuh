#pragma once

// The helpers of plain source that asks for overlap or for shared memory. The pack, which is always
// empty, makes each a worse match than a user's own function of the same name.
//
// Generated above: the namespace `tilejit_hidden`, which holds ptx/overlap.cuh.

namespace tilejit_plain {

template <class... None>
TJ_DEVICE void wait_for_previous_kernel(typename None::Type... /*none*/) {
  tilejit_hidden::wait_for_previous_kernel();
}

template <class... None>
TJ_DEVICE void let_next_kernel_start(typename None::Type... /*none*/) {
  tilejit_hidden::let_next_kernel_start();
}

template <class T, class... None>
TJ_DEVICE T* own_shared_memory(typename None::Type... /*none*/) {
  return tilejit_hidden::shared_pointer<T>(0);
}

}  // namespace tilejit_plain

using namespace tilejit_plain;

#undef TJ_DEVICE
