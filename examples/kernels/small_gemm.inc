// out = a · bᵀ, a tile to each block. One step's tiles load while the step before is multiplied.
const int row = blockIdx.y * A::rows;
const int column = blockIdx.x * B::rows;
const u32 steps = (k + A::columns - 1) / A::columns;
const auto start_loading = [&](u32 step) {
  tma_load(A{step}, a, row, step * A::columns);
  tma_load(B{step}, b, column, step * B::columns);
};

Sum<f32> sum;
start_loading(0);
for (u32 step = 0; step < steps; ++step) {
  if (step + 1 < steps) start_loading(step + 1);
  tma_wait(A{step});
  tma_wait(B{step});
  wgmma(sum, A{step}, B{step});
  __syncthreads();  // These copies are loaded again in the next step.
}
store(out.at(row, column), sum);
