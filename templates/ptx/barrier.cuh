#pragma once

#include "ptx/base.cuh"

// An mbarrier in shared memory. A phase ends when its arrivals and its expected bytes are all in.
struct Barrier {
  u32 address;

  TJ_DEVICE void init(u32 arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  TJ_DEVICE void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  TJ_DEVICE void arrive_expecting(u32 bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  // Arrives once all that this thread has started to copy with cp.async has landed.
  TJ_DEVICE void arrive_after_copies() const {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address) : "memory");
  }

  // Arrives at the barrier with this address in the given block of the cluster.
  TJ_DEVICE void arrive_in(u32 block) const {
    asm volatile(
        "{\n"
        "  .reg .b32 remote;\n"
        "  mapa.shared::cluster.u32 remote, %0, %1;\n"
        "  mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
        "}" ::"r"(address),
        "r"(block)
        : "memory");
  }

  // Waits until the phase of this parity has completed. On a new barrier, a wait for parity 1
  // returns at once.
  TJ_DEVICE void wait(u32 parity) const {
    asm volatile(
        "{\n"
        "  .reg .pred done;\n"
        "again:\n"
#if __CUDA_ARCH__ >= 900
        "  mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
#else
        "  mbarrier.test_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "  @!done nanosleep.u32 20;\n"  // Or it would take the issue slots of working warps.
#endif
        "  @!done bra again;\n"
        "}" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

// Lets TMA and the cluster's other blocks see barriers that this thread has initialised.
TJ_DEVICE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
}

// A cluster-wide barrier. It orders no memory accesses, except the initialisations that
// `publish_barriers` has published.
TJ_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}
