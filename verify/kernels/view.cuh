// What the other files here have in common. It stands before each of them, and the host includes it
// too. None of them shares code with tilejit's own kernels, which they check.

enum class ViewType : int { bf16, f16, f32, e4m3, e5m2 };

// A batch of matrices with any strides.
struct View {
  void* data;
  ViewType type;
  long long extents[3];  // Batch, rows, columns.
  long long strides[3];

#ifdef __CUDACC__
  __device__ unsigned bits(long long batch, long long row, long long column) const {
    const long long at = batch * strides[0] + row * strides[1] + column * strides[2];
    if (type > ViewType::f32) return static_cast<const unsigned char*>(data)[at];
    if (type < ViewType::f32) return static_cast<const unsigned short*>(data)[at];
    return static_cast<const unsigned*>(data)[at];
  }

  __device__ float value_of(unsigned bits) const {
    if (type == ViewType::f32) return __uint_as_float(bits);
    if (type == ViewType::bf16) return __uint_as_float(bits << 16);
    if (type == ViewType::f16) return half_value(bits);
    if (type == ViewType::e5m2) return half_value(bits << 8);
    if ((bits & 0x7f) == 0x7f) return half_value(0x7fff);
    return 256 * half_value((bits & 0x80) << 8 | (bits & 0x7f) << 7);
  }

  __device__ float get(long long batch, long long row, long long column) const {
    return value_of(bits(batch, row, column));
  }

  __device__ static float half_value(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#endif
};

// A float64 result, and how far from it a correct kernel's may be.
struct Bounded {
  double value;
  double error;

#ifdef __CUDACC__
  __device__ double most() const { return fabs(value) + error; }
#endif
};

// What stands for the group of a row that has none, or more than one.
enum : int { kNoGroup = -1, kSeveralGroups = -2 };
