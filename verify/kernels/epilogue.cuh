// An epilogue in float64, with a bound on the error of computing it in f32.
//
// Each operation passes on its arguments' errors, times its steepest slope, and adds its own. For
// + - * that is one rounding. A quotient or a function is a few approximate instructions, each good
// to 2^-22 or better, and is allowed 2^-20. Rounding the exponent costs a sigmoid 2^-23·|x| more,
// and a GELU adds terms near 1, which costs it 2^-22·|x| in absolute terms.

// One step of an expression in postfix order.
struct EpilogueStep {
  enum class Kind : int {
    product,
    up,
    number,
    by_batch,
    by_group,
    add,
    subtract,
    multiply,
    divide,
    min,
    max,
    negate,
    silu,
    sigmoid,
    tanh,
    gelu,
    gelu_tanh
  };

  Kind kind;
  float number;
  View operand;  // Of a `by_` step, which says what its first dimension is indexed by.
};

constexpr int kMostPendingValues = 130;  // For 64 operations with 3 arguments each.

#ifdef __CUDACC__
using Kind = EpilogueStep::Kind;

constexpr double kRounding = 0x1p-24;
constexpr double kApproximation = 0x1p-20;

// With the operation's own relative error. A subnormal result may be flushed to zero, and a sigmoid
// before it is multiplied by an x that is no larger than 2^7.
__device__ Bounded computed(double value, double inherited, double relative) {
  return {value, inherited + relative * (fabs(value) + inherited) + 0x1p-119};
}

__device__ Bounded combine(Kind kind, Bounded x, Bounded y) {
  switch (kind) {
    case Kind::add:
      return computed(x.value + y.value, x.error + y.error, kRounding);
    case Kind::subtract:
      return computed(x.value - y.value, x.error + y.error, kRounding);
    case Kind::multiply:
      return computed(x.value * y.value, fabs(x.value) * y.error + y.most() * x.error, kRounding);
    case Kind::divide: {
      const double quotient = x.value / y.value;
      const double least = fmax(fabs(y.value) - y.error, 1e-100);
      return computed(quotient, (x.error + fabs(quotient) * y.error) / least, kApproximation);
    }
    default: {
      const bool takes_x =
          isnan(x.value) || (kind == Kind::min ? x.value < y.value : x.value > y.value);
      return {takes_x ? x.value : y.value, fmax(x.error, y.error)};
    }
  }
}

__device__ Bounded apply(Kind kind, Bounded x) {
  const double v = x.value;
  const double most = x.most();
  const double of_sigmoid = kApproximation + 0x1p-23 * fmin(most, 128.0);
  const double of_gelu = 1.13 * x.error + 0x1p-22 * most;
  switch (kind) {
    case Kind::negate:
      return {-v, x.error};
    case Kind::silu:
      return computed(v / (1 + exp(-v)), 1.1 * x.error, of_sigmoid);
    case Kind::sigmoid:
      return computed(1 / (1 + exp(-v)), 0.25 * x.error, of_sigmoid);
    case Kind::tanh:
      return computed(tanh(v), x.error, kApproximation);
    case Kind::gelu:
      return computed(v / 2 * (1 + erf(v * sqrt(0.5))), of_gelu, kApproximation);
    default: {
      const double inner = 0.7978845608028654 * (v + 0.044715 * v * v * v);
      return computed(v / 2 * (1 + tanh(inner)), of_gelu, kApproximation);
    }
  }
}

// Turns each product into the element that is expected. In a row with no group, that is the bits
// which `out` holds now.
extern "C" __global__ void finish(const EpilogueStep* steps, int count, const int* groups, View out,
                                  Bounded* products, const Bounded* up) {
  const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  const long long m = out.extents[1];
  const long long n = out.extents[2];
  if (i >= out.extents[0] * m * n) return;
  const long long batch = i / n / m;
  const long long row = i / n % m;
  const int group = groups[i / n];
  if (group < 0) {
    products[i] = {static_cast<double>(out.bits(batch, row, i % n)), 0};
    return;
  }
  Bounded pending[kMostPendingValues];
  int top = -1;
  for (const EpilogueStep* step = steps; step < steps + count; ++step) {
    const Kind kind = step->kind;
    if (kind >= Kind::negate) {
      pending[top] = apply(kind, pending[top]);
    } else if (kind >= Kind::add) {
      --top;
      pending[top] = combine(kind, pending[top], pending[top + 1]);
    } else if (kind >= Kind::by_batch) {
      pending[++top] = {step->operand.get(kind == Kind::by_batch ? batch : group, row, i % n), 0};
    } else {
      pending[++top] = kind == Kind::product ? products[i]
                       : kind == Kind::up    ? up[i]
                                             : Bounded{step->number, 0};
    }
  }
  products[i] = pending[0];
}
#endif
