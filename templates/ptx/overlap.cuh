#pragma once

#include "ptx/base.cuh"

// An overlapped kernel starts while the one before it in the stream is still running. Until it has
// waited it may read nothing but constant weights, and write nothing. A prefetch into L2 is no
// read: every later write passes through L2. Without overlap, and before sm_90, both calls do
// nothing.

TJ_DEVICE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Call only after the wait, so that at most two kernels of a stream are ever in flight.
TJ_DEVICE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

TJ_DEVICE void prefetch_into_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address) : "memory");
}
