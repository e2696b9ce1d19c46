#pragma once

#include "ptx/base.cuh"

// Every thread of the cluster waits here, and then sees what the others wrote before.
TJ_DEVICE void sync_cluster_memory() {
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

// The same shared variable in another block of the cluster, which must have started.
template <class T>
TJ_DEVICE T* in_block(T* variable, u32 block) {
  T* remote;
  asm("mapa.u64 %0, %1, %2;" : "=l"(remote) : "l"(variable), "r"(block));
  return remote;
}
