#pragma once

// The epilogue for swapped operands and for f32: each thread stores its own registers.

#include "gemm/output_tile.cuh"
#include "ptx/tma.cuh"
#include "tile/global_access.cuh"

class Epilogue {
 public:
  TJ_DEVICE Epilogue(const GemmParams& p, const TensorMap& /*out_map*/) : p_(p) {}

  TJ_DEVICE void store(OutputTile tile, const f32 (&accumulator)[Accumulator::slots]) const {
    store_slots<Accumulator>(output_window(p_, tile), accumulator);
  }

  TJ_DEVICE void finish() const {}

 private:
  const GemmParams& p_;
};
