#pragma once

#include "ptx/base.cuh"

// Programmatic dependent launch, which tilejit calls overlap: a kernel starts while the one before
// it in the stream is still running. Until it has waited, it may write nothing, and may read only
// what that kernel does not write, such as constant weights. It may prefetch anything into L2,
// because every later write also goes through L2. Without overlap, and before sm_90, both functions
// do nothing.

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
