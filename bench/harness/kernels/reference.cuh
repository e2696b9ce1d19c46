// Checks every element of out = a · bᵀ against a float64 reference.
//
// The bound is per element. Tensor cores add 16 products to the accumulator at a time, truncating
// each term to 25 bits below the largest and the sum to f32, so one step is off by less than 2^-20
// of the magnitudes that enter it. The output is then rounded once.

constexpr int kStep = 16;

// verdict[0] counts wrong elements, and verdict[1] is the smallest index of one.
extern "C" __global__ void check_gemm(View a, View b, View out, unsigned long long* verdict) {
  __shared__ double a_tile[kStep][kStep + 1];
  __shared__ double b_tile[kStep][kStep + 1];
  const long long m = out.extents[1];
  const long long n = out.extents[2];
  const long long across = (n + kStep - 1) / kStep;
  const long long down = (m + kStep - 1) / kStep;
  const long long batch = blockIdx.x / (across * down);
  const long long top = blockIdx.x / across % down * kStep;
  const long long left = blockIdx.x % across * kStep;
  const int y = threadIdx.x / kStep;
  const int x = threadIdx.x % kStep;

  double sum = 0;
  double magnitudes = 0;
  for (long long k = 0; k < a.extents[2]; k += kStep) {
    const bool in_k = k + x < a.extents[2];
    __syncthreads();
    a_tile[y][x] = in_k && top + y < m ? a.get(a.offset(batch, top + y, k + x)) : 0;
    b_tile[y][x] = in_k && left + y < n ? b.get(b.offset(batch, left + y, k + x)) : 0;
    __syncthreads();
    magnitudes += fabs(sum);
    for (int i = 0; i < kStep; ++i) {
      const double product = a_tile[y][i] * b_tile[x][i];
      sum += product;
      magnitudes += fabs(product);
    }
  }
  if (top + y >= m || left + x >= n) return;

  const double rounding = out.type == ViewType::bf16  ? 0x1p-8
                          : out.type == ViewType::f16 ? 0x1p-11
                                                      : 0;
  const double subnormal = out.type == ViewType::f16 ? 0x1p-25 : 0;
  const double summing = magnitudes * 0x1p-20;
  const double bound = summing + (fabs(sum) + summing) * rounding + subnormal;
  if (!(fabs(out.get(out.offset(batch, top + y, left + x)) - sum) <= bound)) {
    atomicAdd(verdict, 1ULL);
    atomicMin(verdict + 1, (unsigned long long)((batch * m + top + y) * n + left + x));
  }
}
