#pragma once

// The epilogue for small_m tiles and for f32 output: each thread stores its own registers straight
// to global memory.

#include "gemm/output_tile.cuh"
#include "ptx/tma.cuh"
#include "tile/global_access.cuh"

class DirectEpilogue {
 public:
  TJ_DEVICE DirectEpilogue(const Params& p, const TensorMap& /*out_map*/) : p_(p) {}

  TJ_DEVICE void store(OutputTile tile, const f32 (&accumulator)[Accumulator::slots]) const {
    store_slots<Accumulator>(output_window(p_, tile), accumulator);
  }

  TJ_DEVICE void after_step(int /*step*/) const {}
  TJ_DEVICE void flush() const {}
  TJ_DEVICE void finish() const {}

 private:
  const Params& p_;
};
