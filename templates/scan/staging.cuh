#pragma once

// Moves part of an array to and from shared memory: by TMA where there is one and the array is
// aligned, and by the block's threads otherwise. Tiles are cut by index either way, so alignment
// never changes a result.
//
// Generated above: kThreads and kHasTma.

#include "ptx/bulk.cuh"
#include "tile/run.cuh"

// The whole 16-byte runs at the start of an array, in elements.
template <class Element>
TJ_DEVICE u32 aligned_part(const Element* array, u32 count) {
  return reinterpret_cast<u64>(array) % 16 == 0 ? count - count % (16 / sizeof(Element)) : 0;
}

template <class Element>
TJ_DEVICE void copy_by_threads(Element* to, const Element* from, u32 aligned, u32 count) {
  if constexpr (!kHasTma) {
#pragma unroll 4
    for (u32 i = threadIdx.x; i < aligned * sizeof(Element) / 16; i += kThreads) {
      reinterpret_cast<Words<16>*>(to)[i] = reinterpret_cast<const Words<16>*>(from)[i];
    }
  }
#pragma unroll 4
  for (u32 i = aligned + threadIdx.x; i < count; i += kThreads) to[i] = from[i];
}

template <class Element>
TJ_DEVICE void prefetch_part(const Element* from, u32 count) {
  if constexpr (kHasTma) {
    if (const u32 aligned = aligned_part(from, count); aligned > 0)
      bulk_prefetch(from, aligned * sizeof(Element));
  }
}

// For the whole block, which has the elements on return. `use` counts the calls before.
template <class Element>
TJ_DEVICE void stage_in(u32 offset, const Element* from, u32 count, Barrier barrier, u32 use) {
  const u32 aligned = aligned_part(from, count);
  if constexpr (kHasTma) {
    if (threadIdx.x == 0) {
      barrier.arrive_expecting(aligned * sizeof(Element));
      if (aligned > 0)
        bulk_load(dynamic_shared_memory() + offset, from, aligned * sizeof(Element), barrier);
    }
  }
  if (!kHasTma || aligned < count) {
    copy_by_threads(shared_pointer<Element>(offset), from, aligned, count);
    __syncthreads();
  }
  if constexpr (kHasTma) barrier.wait(use % 2);
}

// For the whole block. The memory is free again after its next `__syncthreads()`.
template <class Element>
TJ_DEVICE void stage_out(Element* to, u32 offset, u32 count) {
  const u32 aligned = aligned_part(to, count);
  if constexpr (kHasTma) publish_shared_writes();
  __syncthreads();
  if constexpr (kHasTma) {
    if (threadIdx.x == 0 && aligned > 0) {
      bulk_store(to, dynamic_shared_memory() + offset, aligned * sizeof(Element));
      commit_tma_stores();
      wait_for_tma_stores<0>();
    }
  }
  copy_by_threads(to, shared_pointer<Element>(offset), aligned, count);
}
