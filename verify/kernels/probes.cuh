// Kernels that measure the machine, or stand in for someone else's work.

extern "C" __global__ void do_nothing() {}

// Measures the least time that reading takes: it reads `count` 16-byte vectors once, four at a time
// in each thread.
extern "C" __global__ void read_once(const uint4* data, long long count, unsigned* never) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  const long long stride = gridDim.x * blockDim.x;
  unsigned bits = 0;
#pragma unroll 4
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {
    const uint4 v = data[i];
    bits ^= v.x ^ v.y ^ v.z ^ v.w;
  }
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  if (bits == 0x12345678 && never != nullptr) *never = bits;
}

// Stream speed: reads `count` 16-byte vectors and writes as many, one in each thread.
extern "C" __global__ void stream(const uint4* from, uint4* to, long long count) {
  const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) to[i] = from[i];
}

// Holds its SMs until `*release` is set, or for five seconds.
extern "C" __global__ void hold(const volatile unsigned* release, unsigned* timed_out) {
  for (int i = 0; *release == 0; ++i) {
    if (i == 50000) {
      *timed_out = 1;
      return;
    }
    __nanosleep(100000);
  }
}

// Lets the next kernel start at once, and only then, after a pause, copies `count` words.
extern "C" __global__ void copy_late(const unsigned* from, unsigned* to, long long count) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  __nanosleep(500000);
  for (long long i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i];
}
