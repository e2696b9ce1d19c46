// What NVRTC declares by itself, so that clang-tidy can read emitted kernels.

#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __grid_constant__ __attribute__((grid_constant))
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

#include <__clang_cuda_builtin_vars.h>

__device__ unsigned __shfl_sync(unsigned mask, unsigned value, int lane);
__device__ unsigned long __cvta_generic_to_shared(const void* pointer);
__device__ unsigned __isGlobal(const void* pointer);
__device__ void* memcpy(void* to, const void* from, unsigned long bytes);
__device__ unsigned long long __umul64hi(unsigned long long a, unsigned long long b);
__device__ long long min(long long a, long long b);
__device__ void __syncwarp();
__device__ int min(int a, int b);
__device__ unsigned min(unsigned a, unsigned b);
