#pragma once

// Marks a function that both kernels and the host compile, so that they agree bit for bit.
#ifdef __CUDACC__
#define TJ_BOTH __device__ __forceinline__
#else
#define TJ_BOTH inline
#endif
