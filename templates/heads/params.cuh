#pragma once

// How kernels are told of attention heads, in a batch of tokens and in a paged cache. The host
// includes this file too. Strides count elements.

struct Heads {
  void* data;
  long long token_stride;
  long long head_stride;
};

struct CachedHeads {
  void* data;
  long long page_stride;
  long long slot_stride;
  long long head_stride;
  const float* scales;  // Of e4m3 elements. Null stands for 1.
  long long scale_stride;
};
