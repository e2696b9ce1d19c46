extern "C" __global__ void fill_bytes(unsigned char* data, unsigned long long count, int mask) {
  for (unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
       i += gridDim.x * blockDim.x) {
    const unsigned long long x = (i + 1) * 0x9e3779b97f4a7c15ULL;
    data[i] = (x ^ x >> 29) * 0xbf58476d1ce4e5b9ULL >> 56 & mask;
  }
}
