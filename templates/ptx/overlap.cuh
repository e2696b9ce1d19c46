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

// Call it after the wait, so that only two kernels of a stream are in flight, or use `take_turn`.
TJ_DEVICE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// How a short kernel between two GEMMs starts. If it releases the next kernel early, that one can
// fetch its weights while the previous one is still running. That is safe only if no kernel in
// flight writes weights, which is what a call promises with `constant_weights`. All else stays in
// order, because the next kernel waits for this one, and this one does not end before it has
// waited.
TJ_DEVICE void take_turn(bool releases_early) {
  if (releases_early) let_next_kernel_start();
  wait_for_previous_kernel();
  let_next_kernel_start();
}

TJ_DEVICE void prefetch_into_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address) : "memory");
}
