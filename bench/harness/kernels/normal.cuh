// Normal random values that depend only on the seed and an element's coordinates.

__device__ unsigned long long mix(unsigned long long x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
  return x ^ x >> 31;
}

extern "C" __global__ void fill_normal(View view, unsigned long long seed, float scale) {
  const long long count = view.extents[0] * view.extents[1] * view.extents[2];
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
       i += gridDim.x * blockDim.x) {
    const long long line = i / view.extents[2];
    const unsigned long long bits = mix(mix(seed + 1) + i * 0x9e3779b97f4a7c15ULL);
    const float radius = sqrtf(-2 * __logf(float((bits >> 40) + 1) * 0x1p-24F));
    const float angle = float(bits & 0xffffff) * 0x1p-24F * 6.2831853F;
    view.set(view.offset(line / view.extents[1], line % view.extents[1], i % view.extents[2]),
             scale * radius * __cosf(angle));
  }
}
