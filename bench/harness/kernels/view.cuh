// A batch of matrices with any strides. It stands before each of the other files here, and the host
// includes it too. None of them shares code with tilejit's own kernels, which they check.

enum class ViewType : int { bf16, f16, f32 };

struct View {
  void* data;
  ViewType type;
  long long extents[3];  // Batch, rows, columns.
  long long strides[3];

#ifdef __CUDACC__
  __device__ long long offset(long long batch, long long row, long long column) const {
    return batch * strides[0] + row * strides[1] + column * strides[2];
  }

  __device__ float get(long long at) const {
    if (type == ViewType::f32) return static_cast<const float*>(data)[at];
    const unsigned short bits = static_cast<const unsigned short*>(data)[at];
    if (type == ViewType::bf16) return __uint_as_float(unsigned{bits} << 16);
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#endif
};
