// a · bᵀ in float64, with a bound for each element on the error of the tensor cores.
//
// They add 16 products of 16-bit numbers to the accumulator at a time, truncating each term to 25
// bits below the largest and the sum to f32. So one step is off by less than 2^-20 of the
// magnitudes that enter it.
//
// Of FP8 numbers they add 32 products, and keep 13 bits below the largest term and of the sum. So
// one step is off by less than 2^-13 of the sum plus 33 times that term. No product outranks that
// of the largest factors, where a subnormal ranks as the smallest normal number. After 128 of K,
// the run is scaled and added to the total, in at most three roundings to f32.

constexpr int kProductTile = 64;

// At most a tile's worth of rows of one matrix of `a`, which have one group.
struct RowSpan {
  int batch;
  int group;
  int first;
  int count;
};

struct Factor {
  View values;
  View scales;
  int rows_per_scale;
};

#ifdef __CUDACC__
constexpr int kDepth = 32;
constexpr int kRun = 128;
constexpr int kEach = 4;  // A thread has this many rows and columns, `kApart` apart.
constexpr int kApart = kProductTile / kEach;

#define FOR_EACH_ELEMENT(y, x)                      \
  _Pragma("unroll") for (int y = 0; y < kEach; ++y) \
      _Pragma("unroll") for (int x = 0; x < kEach; ++x)

// Some rows of one matrix of a factor, and where their values are staged.
struct Panel {
  struct Staged {
    double values[kDepth][kProductTile + 1];
    float largest[kProductTile];
    float scales[kProductTile];
  };

  const Factor& factor;
  long long batch;
  long long first;
  long long end;
  Staged& staged;

  __device__ void stage(long long k) const {
    const View& view = factor.values;
    const int lane = threadIdx.x % 32;
    const float least = view.type == ViewType::e4m3 ? 0x1p-6F : 0x1p-14F;
#pragma unroll 1
    for (int row = threadIdx.x / 32; row < kProductTile; row += blockDim.x / 32) {
      const bool is_inside = first + row < end && k + lane < view.extents[2];
      const float value = is_inside ? view.get(batch, first + row, k + lane) : 0;
      staged.values[lane][row] = value;
      const unsigned largest = __reduce_max_sync(~0U, __float_as_uint(fmaxf(fabsf(value), least)));
      if (lane == 0) staged.largest[row] = __uint_as_float(largest);
    }
    const long long row = first + threadIdx.x;
    if (factor.scales.data != nullptr && k % kRun == 0 && threadIdx.x < kProductTile && row < end) {
      staged.scales[threadIdx.x] = factor.scales.get(batch, row / factor.rows_per_scale, k / kRun);
    }
  }
};

using Sums = Bounded[kEach][kEach];

__device__ int row_of(int y) { return threadIdx.x / kApart + y * kApart; }
__device__ int column_of(int x) { return threadIdx.x % kApart + x * kApart; }

__device__ void stage_both(const Panel& a, const Panel& b, long long k) {
  __syncthreads();
  a.stage(k);
  b.stage(k);
  __syncthreads();
}

__device__ void multiply_16_bit(const Panel& a, const Panel& b, Sums& total) {
  for (long long k = 0; k < a.factor.values.extents[2]; k += 16) {
    if (k % kDepth == 0) stage_both(a, b, k);
    FOR_EACH_ELEMENT(y, x) total[y][x].error += fabs(total[y][x].value);
#pragma unroll 2
    for (int i = k % kDepth; i < k % kDepth + 16; ++i) {
      FOR_EACH_ELEMENT(y, x) {
        const double from_a = a.staged.values[i][row_of(y)];
        const double from_b = b.staged.values[i][column_of(x)];
        total[y][x].value += from_a * from_b;
        total[y][x].error += fabs(from_a) * fabs(from_b);
      }
    }
  }
  FOR_EACH_ELEMENT(y, x) total[y][x].error *= 0x1p-20;
}

__device__ void multiply_fp8(const Panel& a, const Panel& b, Sums& total) {
  const long long depth = a.factor.values.extents[2];
  Sums run = {};
  for (long long k = 0; k < depth; k += kDepth) {
    stage_both(a, b, k);
    FOR_EACH_ELEMENT(y, x) {
      const double product = a.staged.largest[row_of(y)] * b.staged.largest[column_of(x)];
      run[y][x].error += 33 * 0x1p-13 * fmax(product, run[y][x].most());
    }
#pragma unroll 2
    for (int i = 0; i < kDepth; ++i) {
      FOR_EACH_ELEMENT(y, x) {
        run[y][x].value += a.staged.values[i][row_of(y)] * b.staged.values[i][column_of(x)];
      }
    }
    FOR_EACH_ELEMENT(y, x) run[y][x].error += 0x1p-13 * run[y][x].most();
    if ((k + kDepth) % kRun != 0 && k + kDepth < depth) continue;
    FOR_EACH_ELEMENT(y, x) {
      const double scale = double{a.staged.scales[row_of(y)]} * b.staged.scales[column_of(x)];
      total[y][x].value += scale * run[y][x].value;
      total[y][x].error += fabs(scale) * (run[y][x].error + 0x1p-23 * run[y][x].most());
      total[y][x].error += 0x1p-24 * total[y][x].most();
      run[y][x] = {};
    }
  }
}

// Each block does one tile of one span. `products` is packed, and shaped like the output.
extern "C" __global__ void __launch_bounds__(256)
    multiply(Factor a, Factor b, const RowSpan* spans, Bounded* products) {
  __shared__ Panel::Staged staged[2];
  const long long m = a.values.extents[1];
  const long long n = b.values.extents[1];
  const long long across = (n + kProductTile - 1) / kProductTile;
  const RowSpan span = spans[blockIdx.x / across];
  const Panel rows = {a, span.batch, span.first, span.first + span.count, staged[0]};
  const Panel columns = {b, span.group, blockIdx.x % across * kProductTile, n, staged[1]};

  Sums total = {};
  if (a.values.type > ViewType::f32) {
    multiply_fp8(rows, columns, total);
  } else {
    multiply_16_bit(rows, columns, total);
  }
  FOR_EACH_ELEMENT(y, x) {
    const long long row = rows.first + row_of(y);
    const long long column = columns.first + column_of(x);
    if (row < rows.end && column < n) products[(span.batch * m + row) * n + column] = total[y][x];
  }
}
#endif
