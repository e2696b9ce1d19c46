// The second kernel of a gated projection that is not fused.

__device__ float silu_times(unsigned gate_bits, unsigned up_bits) {
  const float gate = __uint_as_float(gate_bits);
  return __fdividef(gate, 1 + __expf(-gate)) * __uint_as_float(up_bits);
}

__device__ unsigned gate_pair(unsigned gate, unsigned up) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;"
      : "=r"(pair)
      : "f"(silu_times(gate & 0xffff0000, up & 0xffff0000)), "f"(silu_times(gate << 16, up << 16)));
  return pair;
}

// out = silu(gate) * up in bf16, one of `count` 16-byte vectors in each thread. A row of `merged`
// has `width` vectors of the gate and then as many of up.
extern "C" __global__ void silu_and_multiply(const uint4* merged, uint4* out, unsigned width,
                                             unsigned count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const uint4* at = merged + i + i / width * width;
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  if (i >= count) return;
  const uint4 gate = at[0];
  const uint4 up = at[width];
  out[i] = {gate_pair(gate.x, up.x), gate_pair(gate.y, up.y), gate_pair(gate.z, up.z),
            gate_pair(gate.w, up.w)};
}
