#include <bit>
#include <cmath>
#include <compare>
#include <cstring>

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/fill/patterns.hpp"
#include "templates/fill/random.cuh"

namespace tilejit {
namespace fill {
namespace {

template <class T>
T argument(const unsigned long long (&words)[2]) {
  T value;
  std::memcpy(&value, words, sizeof(value));
  return value;
}

template <class Bits>
Element integer_at(const FillParams& p, uint64_t index) {
  const Bits offset = random_numbers::uniform_integer(p.seed, index, argument<Bits>(p.second));
  return std::bit_cast<Element>(__uint128_t{argument<Bits>(p.first)} + offset);
}

template <class Real, class Bits>
double real_at(const FillParams& p, uint64_t index) {
  return random_numbers::uniform_real<Real, Bits>(p.seed, index, argument<Real>(p.first),
                                                  argument<Real>(p.second));
}

Element uniform_at(const FillParams& p, DType dtype, uint64_t index) {
  const int log_size =
      std::countr_zero(static_cast<unsigned>(size_of(drawn_bits(dtype, Kind::uniform))));
  if (is_integer(dtype)) {
    constexpr std::array kBySize = {integer_at<uint8_t>, integer_at<uint16_t>, integer_at<uint32_t>,
                                    integer_at<uint64_t>, integer_at<__uint128_t>};
    return kBySize[log_size](p, index);
  }
  constexpr std::array kBySize = {real_at<float, uint16_t>, real_at<float, uint32_t>,
                                  real_at<double, uint64_t>};
  const auto part = [&](uint64_t i) { return kBySize[log_size - 1](p, i); };
  return element_of(part_of(dtype) == dtype ? Scalar::Complex{part(index)}
                                            : Scalar::Complex{part(2 * index), part(2 * index + 1)},
                    dtype, "fill", "");
}

}  // namespace
}  // namespace fill

void fill_on_host(const Tensor& out, const Pattern& pattern) {
  const fill::Kind kind = fill::kind_of(pattern);
  if (kind == fill::Kind::normal)
    refuse("fill: the host cannot give the GPU's bits for the normal pattern");
  const FillParams params =
      fill::checked_params({"fill", fill::operands_of({out, pattern})}, out.dtype(), kind);
  if (!is_packed(out)) refuse("fill: out is {}, but on the host it must be packed", describe(out));
  const int size = size_of(out.dtype());
  for (int64_t i = element_count(out) - 1; i >= 0; --i) {
    const Element element = kind == fill::Kind::uniform ? fill::uniform_at(params, out.dtype(), i)
                            : kind == fill::Kind::cyclic
                                ? element_of(i % params.first[0], out.dtype(), "fill", "")
                                : std::bit_cast<Element>(params.first);
    std::memcpy(static_cast<char*>(out.data()) + i * size, &element, size);
  }
}

}  // namespace tilejit
