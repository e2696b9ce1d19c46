#pragma once

#include "ptx/base.cuh"

// Data that is read only once should not push out data that is read again. Do not use evict_normal
// for the rest: with it, tiles that many SMs read at once load up to a third slower.
TJ_DEVICE u64 l2_policy(bool read_once) {
  u64 first;
  u64 unchanged;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_unchanged.b64 %0;" : "=l"(unchanged));
  return read_once ? first : unchanged;
}
