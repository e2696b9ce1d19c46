#pragma once

// Marks a function that both kernels and the host compile, so that they agree bit for bit.
#ifdef __CUDACC__
#define TJ_BOTH __device__ __forceinline__
#define TJ_UNROLL _Pragma("unroll")
#else
#define TJ_BOTH inline
#define TJ_UNROLL
#endif
