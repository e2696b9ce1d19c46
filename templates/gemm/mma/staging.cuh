#pragma once

// A tile's results pass through the memory of the stages, so that each thread can then take a part
// of one row.
//
// Generated above: Staged, their type there, and kStagedPitch.

#include "gemm/output_tile.cuh"
#include "tile/run.cuh"

TJ_DEVICE Staged* staged_row(u32 row) { return shared_pointer<Staged>(0) + row * kStagedPitch; }

TJ_DEVICE void stage_results(const f32 (&sums)[Accumulator::slots]) {
  constexpr int kRun = Accumulator::run_across;
  Staged* first =
      staged_row(Accumulator::row(threadIdx.x, 0)) + Accumulator::column(threadIdx.x, 0);
  __syncthreads();
#pragma unroll
  for (int slot = 0; slot < Accumulator::slots; slot += kRun) {
    Staged* to = first + Accumulator::row(0, slot) * kStagedPitch + Accumulator::column(0, slot);
    *reinterpret_cast<Run<Staged, kRun>*>(to) = pack_run<Staged, kRun>(sums + slot);
  }
  __syncthreads();
}
