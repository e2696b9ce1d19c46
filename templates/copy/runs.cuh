#pragma once

// Copies runs of kRun elements that are contiguous and aligned in both tensors. With runs of 1 it
// takes any strides. Each thread loads kDepth runs before it stores one, to keep memory busy.

#include "copy/unit.cuh"
#include "ptx/overlap.cuh"
#include "tile/run.cuh"

TJ_DEVICE void run_copy(const CopyParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  constexpr i64 kPerBlock = kThreads * kDepth;
  for (i64 first = blockIdx.x * kPerBlock + threadIdx.x; first < p.units;
       first += gridDim.x * kPerBlock) {
    Run<From, kRun> runs[kDepth];
    To* to[kDepth] = {};
#pragma unroll
    for (int i = 0; i < kDepth; ++i) {
      if (first + i * kThreads >= p.units) break;
      const Unit unit = find_unit(p, first + i * kThreads);
      const From* source = static_cast<const From*>(p.from) + unit.from;
      To* target = static_cast<To*>(p.to) + unit.to;
      if (const i64 left = p.lengths[0] - unit.index[0] * kRun; kRun > 1 && left < kRun) {
#pragma unroll 1
        for (int j = 0; j < left; ++j) target[j] = convert<To>(source[j]);
      } else {
        runs[i] = *reinterpret_cast<const Run<From, kRun>*>(source);
        to[i] = target;
      }
    }
#pragma unroll
    for (int i = 0; i < kDepth; ++i) {
      if (to[i] == nullptr) continue;
      From values[kRun];
      unpack_run<From, kRun>(values, runs[i]);
      *reinterpret_cast<Run<To, kRun>*>(to[i]) = pack_run<To, kRun>(values);
    }
  }
}
