// Compares two strided tensors of one shape, bit for bit. The host includes this file too.

struct Strided {
  const unsigned char* data;
  long long extents[8];  // Innermost first, and 1 past the rank.
  long long byte_strides[8];
};

#ifdef __CUDACC__
extern "C" __global__ void count_differences(Strided x, Strided y, long long count, int size,
                                             unsigned long long* differences) {
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
       i += gridDim.x * blockDim.x) {
    const unsigned char* left = x.data;
    const unsigned char* right = y.data;
    for (long long d = 0, rest = i; rest > 0; rest /= y.extents[d++]) {
      left += rest % y.extents[d] * x.byte_strides[d];
      right += rest % y.extents[d] * y.byte_strides[d];
    }
    bool is_equal = true;
    for (int byte = 0; byte < size; ++byte) is_equal = is_equal && left[byte] == right[byte];
    if (!is_equal) atomicAdd(differences, 1ULL);
  }
}
#endif
