#pragma once

#include "ptx/barrier.cuh"
#include "ptx/l2_policy.cuh"

struct alignas(128) TensorMap {
  u64 opaque[16];
};

// Where a box starts in a batch of matrices, in the tensor map's order.
struct BoxOrigin {
  int inner;
  int outer;
  int batch;
};

// True in one lane of a whole warp, always the same one. Unlike a test of the lane's index, this
// lets the compiler issue TMA instructions with no loop over the active lanes.
TJ_DEVICE bool elect_one() {
  u32 is_elected;
  asm volatile(
      "{\n"
      "  .reg .pred elected;\n"
      "  elect.sync _|elected, 0xffffffff;\n"
      "  selp.u32 %0, 1, 0, elected;\n"
      "}"
      : "=r"(is_elected));
  return is_elected != 0;
}

TJ_DEVICE void prefetch(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

TJ_DEVICE void tma_prefetch(const TensorMap& map, BoxOrigin at) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(&map),
               "r"(at.inner), "r"(at.outer), "r"(at.batch)
               : "memory");
}

TJ_DEVICE void tma_load(u32 to, const TensorMap& map, BoxOrigin at, Barrier barrier, u64 policy) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
      "l"(&map), "r"(at.inner), "r"(at.outer), "r"(at.batch), "r"(barrier.address), "l"(policy)
      : "memory");
}

// Loads into the same address, and signals the same barrier, in both blocks of a pair.
TJ_DEVICE void tma_load_for_pair(u32 to, const TensorMap& map, BoxOrigin at, Barrier barrier,
                                 u64 policy) {
  constexpr u16 kBothBlocks = 0b11;
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6, %7;" ::"r"(to),
      "l"(&map), "r"(at.inner), "r"(at.outer), "r"(at.batch), "r"(barrier.address),
      "h"(kBothBlocks), "l"(policy)
      : "memory");
}

// Each thread that wrote shared memory calls this before any thread asks TMA or wgmma to read it.
TJ_DEVICE void publish_shared_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

TJ_DEVICE void tma_store(const TensorMap& map, BoxOrigin at, u32 from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(&map),
      "r"(at.inner), "r"(at.outer), "r"(at.batch), "r"(from)
      : "memory");
}

// Closes a group of this thread's stores, which may be empty.
TJ_DEVICE void commit_tma_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Waits until all but this thread's last `Pending` groups have finished reading shared memory.
template <int Pending>
TJ_DEVICE void wait_for_tma_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}
