// What NVRTC declares by itself, so that clang-tidy can read emitted kernels.

#define __CUDACC__
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __grid_constant__ __attribute__((grid_constant))
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

#include <__clang_cuda_builtin_vars.h>

template <class T>
__device__ T __shfl_sync(unsigned mask, T value, int lane);
template <class T>
__device__ T __shfl_up_sync(unsigned mask, T value, unsigned lanes);
template <class T>
__device__ T __shfl_xor_sync(unsigned mask, T value, int lanes);
__device__ unsigned __ballot_sync(unsigned mask, bool vote);
__device__ bool __any_sync(unsigned mask, bool vote);
template <class T>
__device__ T __reduce_add_sync(unsigned mask, T value);
template <class T>
__device__ T __reduce_min_sync(unsigned mask, T value);
template <class T>
__device__ T __reduce_max_sync(unsigned mask, T value);
__device__ void __syncwarp();
__device__ unsigned long __cvta_generic_to_shared(const void* pointer);
__device__ unsigned __isGlobal(const void* pointer);
__device__ void* memcpy(void* to, const void* from, unsigned long bytes);
__device__ unsigned atomicAdd(unsigned* sum, unsigned value);
__device__ unsigned long long atomicAdd(unsigned long long* sum, unsigned long long value);

__device__ int __ffs(unsigned bits);
__device__ int __popc(unsigned bits);
__device__ unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift);
__device__ unsigned __umulhi(unsigned a, unsigned b);
__device__ unsigned long long __umul64hi(unsigned long long a, unsigned long long b);
template <class A, class B>
__device__ auto min(A a, B b) -> decltype(a + b);
template <class A, class B>
__device__ auto max(A a, B b) -> decltype(a + b);

template <class Real>
__device__ Real fma(Real a, Real b, Real c);
template <class Real>
__device__ Real fmin(Real a, Real b);
template <class Real>
__device__ Real fmax(Real a, Real b);
template <class Real>
__device__ bool isnan(Real x);
template <class Real>
__device__ Real log(Real x);
template <class Real>
__device__ Real sqrt(Real x);
template <class Real>
__device__ Real sinpi(Real x);
template <class Real>
__device__ Real cospi(Real x);

__device__ float fabsf(float x);
__device__ float expf(float x);
__device__ float rsqrtf(float x);
__device__ float tanhf(float x);
__device__ float erff(float x);
__device__ float __frcp_rn(float x);
__device__ float fmaxf(float x, float y);
__device__ float __fadd_rn(float x, float y);
__device__ double __dadd_rn(double x, double y);
__device__ float __fsub_rn(float x, float y);
__device__ float __fmul_rn(float x, float y);
__device__ float __fdividef(float x, float y);
__device__ float __uint_as_float(unsigned x);
__device__ unsigned __float_as_uint(float x);
__device__ unsigned __byte_perm(unsigned x, unsigned y, unsigned selector);
__device__ float __fdiv_rn(float x, float y);
__device__ float __fmaf_rn(float x, float y, float z);
__device__ float fmaf(float x, float y, float z);
template <class T>
__device__ T __ldcg(const T* address);
