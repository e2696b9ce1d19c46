// Compares a GEMM's output with what is expected of it, allowing for one rounding to its dtype.

// What is wrong with an element, or with the scale of the 128 that it is the first of.
struct Fault {
  enum class Kind : int { none, element, scale, unowned_element, unowned_scale };

  Kind kind;
  double got;
  double expected;
  double bound;
};

struct Verdict {
  unsigned long long wrong;
  unsigned long long first;
  Fault fault;  // That of an element which is judged alone.
};

#ifdef __CUDACC__
constexpr int kScaled = 128;

__device__ Fault unless_within(Fault::Kind kind, double got, double expected, double bound) {
  return {fabs(got - expected) <= bound ? Fault::Kind::none : kind, got, expected, bound};
}

// The largest magnitude over 448, rounded, but no less than 2^-126. It may then be rounded up.
__device__ Fault judge_scale(double got, const Bounded* expected, long long count,
                             bool is_power_of_two) {
  double low = 0;
  double high = 0;
  for (int i = 0; i < count && i < kScaled; ++i) {
    low = fmax(low, fabs(expected[i].value) - expected[i].error);
    high = fmax(high, expected[i].most());
  }
  low = fmax(low / 448, 0x1p-126);
  high = fmax(high / 448, 0x1p-126);
  if (is_power_of_two) {
    low = exp2(ceil(log2(low)));
    high = exp2(ceil(log2(high)));
    if (got != exp2(round(log2(got)))) return {Fault::Kind::scale, got, high, 0};
  }
  return unless_within(Fault::Kind::scale, got, (low + high) / 2,
                       (high - low) / 2 + high * 0x1p-24);
}

// An e4m3 element is also multiplied by its scale's reciprocal, in two roundings to f32.
__device__ Fault judge_element(ViewType type, double got, double scale, Bounded expected) {
  const double rounding = type == ViewType::bf16   ? 0x1p-8
                          : type == ViewType::f16  ? 0x1p-11
                          : type == ViewType::e4m3 ? 0x1p-4 + 0x1p-22
                                                   : 0;
  const double subnormal = type == ViewType::f16 ? 0x1p-25 : type == ViewType::e4m3 ? 0x1p-10 : 0;
  const double most = expected.most();
  if (type == ViewType::f16 && isinf(got) && got * expected.value > 0 && most >= 65520) return {};
  return unless_within(Fault::Kind::element, got * scale, expected.value,
                       expected.error + most * rounding + subnormal * scale);
}

__device__ Fault fault_at(long long i, const View& out, const View& scales, const int* groups,
                          const Bounded* expected, bool has_powers_of_two) {
  const long long n = out.extents[2];
  const long long batch = i / n / out.extents[1];
  const long long row = i / n % out.extents[1];
  const long long column = i % n;
  if (groups[i / n] == kSeveralGroups) return {};
  const unsigned bits = out.bits(batch, row, column);
  const bool is_scaled = out.type == ViewType::e4m3;
  const unsigned scale_bits = is_scaled ? scales.bits(batch, row, column / kScaled) : 0;
  if (groups[i / n] == kNoGroup) {
    if (is_scaled && scale_bits != ~0U)
      return {Fault::Kind::unowned_scale, double(scale_bits), ~0U};
    return unless_within(Fault::Kind::unowned_element, bits, expected[i].value, 0);
  }
  const double scale = is_scaled ? __uint_as_float(scale_bits) : 1;
  if (is_scaled && column % kScaled == 0) {
    const Fault fault = judge_scale(scale, expected + i, n - column, has_powers_of_two);
    if (fault.kind != Fault::Kind::none) return fault;
  }
  return judge_element(out.type, out.value_of(bits), scale, expected[i]);
}

// Judges `count` elements from `first` on.
extern "C" __global__ void judge(View out, View scales, const int* groups, const Bounded* expected,
                                 bool has_powers_of_two, long long first, long long count,
                                 Verdict* verdict) {
  const long long i = first + static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= first + count) return;
  const Fault fault = fault_at(i, out, scales, groups, expected, has_powers_of_two);
  if (fault.kind == Fault::Kind::none) return;
  atomicAdd(&verdict->wrong, 1ULL);
  atomicMin(&verdict->first, static_cast<unsigned long long>(i));
  if (count == 1) verdict->fault = fault;
}
#endif
