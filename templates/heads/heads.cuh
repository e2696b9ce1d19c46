#pragma once

#include "heads/params.cuh"
#include "ptx/base.cuh"

template <class T>
TJ_DEVICE T* head_of(const Heads& heads, i64 token, int head) {
  return static_cast<T*>(heads.data) + token * heads.token_stride + head * heads.head_stride;
}

template <class T>
TJ_DEVICE T* head_of(const CachedHeads& cache, int page, int slot, int head) {
  return static_cast<T*>(cache.data) + page * cache.page_stride + slot * cache.slot_stride +
         head * cache.head_stride;
}

TJ_DEVICE f32 scale_of(const CachedHeads& cache, int head) {
  return cache.scales == nullptr ? 1 : cache.scales[head * cache.scale_stride];
}
