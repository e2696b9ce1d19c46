#pragma once

// Writes aligned runs of kRun elements. With runs of 1 it takes any strides.
//
// Generated above: To, kThreads, kRun, kDepth, and value_at.

#include "copy/unit.cuh"
#include "fill/params.cuh"
#include "ptx/overlap.cuh"
#include "tile/run.cuh"

TJ_DEVICE void run_fill(const FillParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  constexpr i64 kPerBlock = kThreads * kDepth;
  for (i64 first = blockIdx.x * kPerBlock + threadIdx.x; first < p.walk.units;
       first += gridDim.x * kPerBlock) {
#pragma unroll 1
    for (i64 number = first; number < min(first + kPerBlock, p.walk.units); number += kThreads) {
      // Packed tensors skip `find_unit`, which takes as many multiplies as generating the random
      // bits.
      const Unit unit =
          p.is_packed ? Unit{number * kRun, number * kRun, {number, 0}} : find_unit(p.walk, number);
      // Knowing that the run is aligned, the compiler makes each block of random bits only once.
      const u64 index = static_cast<u64>(unit.from) / kRun * kRun;
      decltype(value_at(p, 0)) values[kRun];
#pragma unroll
      for (int i = 0; i < kRun; ++i) values[i] = value_at(p, index | i);

      To* to = static_cast<To*>(p.walk.to) + unit.to;
      const i64 left = p.walk.lengths[0] - unit.index[0] * kRun;
      if (left >= kRun) {
        *reinterpret_cast<Run<To, kRun>*>(to) = pack_run<To, kRun>(values);
        continue;
      }
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (i < left) to[i] = convert<To>(values[i]);
      }
    }
  }
}
