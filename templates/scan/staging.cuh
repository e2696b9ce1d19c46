#pragma once

// Moves a warp's share of a tile to and from shared memory. It uses TMA if the GPU has it and the
// array is aligned, and ordinary loads and stores otherwise. Either way, tiles are cut by element
// index and not by address, so alignment never changes a result.
//
// Generated above: kHasTma.

#include "ptx/bulk.cuh"
#include "tile/run.cuh"

// How many elements at the start of an array can be moved as whole, aligned 16-byte runs.
template <class Element>
TJ_DEVICE u32 aligned_part(const Element* array, u32 count) {
  return reinterpret_cast<u64>(array) % 16 == 0 ? count - count % (16 / sizeof(Element)) : 0;
}

// Copies the elements that TMA does not: those after the first `aligned`, or all if there is no
// TMA.
template <class Element>
TJ_DEVICE void copy_by_lanes(Element* to, const Element* from, u32 aligned, u32 count) {
  if constexpr (!kHasTma) {
#pragma unroll 4
    for (u32 i = lane_index(); i < aligned * sizeof(Element) / 16; i += 32) {
      reinterpret_cast<Words<16>*>(to)[i] = reinterpret_cast<const Words<16>*>(from)[i];
    }
  }
#pragma unroll 4
  for (u32 i = aligned + lane_index(); i < count; i += 32) to[i] = from[i];
}

template <class Element>
TJ_DEVICE void prefetch_part(const Element* from, u32 count) {
  if (const u32 aligned = aligned_part(from, count); aligned > 0 && elect_one())
    bulk_prefetch(from, aligned * sizeof(Element));
}

// Loads the elements into shared memory and waits for them. `use` is the number of times that this
// warp has called it before, which gives the barrier's phase.
template <class Element>
TJ_DEVICE void stage_in(u32 offset, const Element* from, u32 count, Barrier barrier, u32 use) {
  const u32 aligned = aligned_part(from, count);
  if constexpr (kHasTma) {
    if (elect_one()) {
      barrier.arrive_expecting(aligned * sizeof(Element));
      if (aligned > 0)
        bulk_load(dynamic_shared_memory() + offset, from, aligned * sizeof(Element), barrier);
    }
  }
  copy_by_lanes(shared_pointer<Element>(offset), from, aligned, count);
  __syncwarp();
  if constexpr (kHasTma) barrier.wait(use % 2);
}

// Stores the elements from shared memory, which may be reused after the next `__syncthreads()`.
template <class Element>
TJ_DEVICE void stage_out(Element* to, u32 offset, u32 count, bool outgrows_l2) {
  const u32 aligned = aligned_part(to, count);
  if constexpr (kHasTma) publish_shared_writes();
  __syncwarp();
  if constexpr (kHasTma) {
    if (aligned > 0 && elect_one()) {
      bulk_store(to, dynamic_shared_memory() + offset, aligned * sizeof(Element),
                 l2_policy(outgrows_l2));
      commit_tma_stores();
      wait_for_tma_stores<0>();
    }
  }
  copy_by_lanes(to, shared_pointer<Element>(offset), aligned, count);
}
