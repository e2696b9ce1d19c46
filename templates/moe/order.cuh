#pragma once

#include "moe/ids.cuh"

// The slots in the order of their experts, with those that are skipped at the end. The whole block
// constructs it, after the wait for the previous kernel.
class SlotOrder {
 public:
  TJ_DEVICE explicit SlotOrder(const GatherParams& p) : p_(p), slots_(p.order) {
    if (slots_ == nullptr) {
      sort_in_block();
    } else {
      routed_ = p.offsets[p.ids.experts];
    }
  }

  TJ_DEVICE bool has_expert(i64 place) const { return place < routed_; }

  template <class T>
  TJ_DEVICE const T* token_at(i64 place) const {
    return static_cast<const T*>(p_.tokens) + slots_[place] / p_.top_k * p_.token_pitch;
  }

  // Tells the combine where this place's slot has gone.
  TJ_DEVICE void note(i64 place) const {
    p_.places[slots_[place]] = has_expert(place) ? int(place) : kNoPlace;
  }

 private:
  // Each slot has a key that no other has, so its place is the number of smaller keys. Every block
  // finds the whole order, and the blocks share the writing of the offsets.
  TJ_DEVICE void sort_in_block() {
    __shared__ int keys[kFewSlots];
    __shared__ int sorted[kFewSlots];
    const auto count_below = [&](int key) {
      int count = 0;
#pragma unroll 8
      for (int i = 0; i < p_.slots; ++i) count += int{keys[i] < key};
      return count;
    };

    const int slot = threadIdx.x;
    if (slot < p_.slots) keys[slot] = expert_of(p_.ids, slot) * kFewSlots + slot;
    __syncthreads();
    if (slot < p_.slots) sorted[count_below(keys[slot])] = slot;
    const int step = gridDim.x * blockDim.x;
    for (int expert = blockIdx.x * blockDim.x + threadIdx.x; expert <= p_.ids.experts;
         expert += step)
      p_.offsets[expert] = count_below(expert * kFewSlots);
    routed_ = count_below(p_.ids.experts * kFewSlots);
    slots_ = sorted;
    __syncthreads();
  }

  const GatherParams& p_;
  const int* slots_;
  int routed_ = 0;
};
