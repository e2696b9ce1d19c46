#include "verify/primitives.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/scan/specs.hpp"
#include "verify/data.hpp"
#include "verify/numbers.hpp"

namespace tilejit::verify {
namespace {

using Bytes = std::vector<std::byte>;
using Verdict = std::optional<std::string>;

/// Sign-extended if the dtype is a signed integer.
uint64_t word_at(const Bytes& bytes, int64_t index, int size, bool is_signed) {
  uint64_t word = 0;
  std::memcpy(&word, &bytes[index * size], size);
  const int spare = 64 - 8 * size;
  return is_signed ? static_cast<int64_t>(word << spare) >> spare : word;
}

bool is_signed(DType dtype) { return kind_of(dtype) == NumberKind::signed_integer; }

template <class T>
T combined(Scan::Operator combine, T a, T b) {
  if (combine == Scan::Operator::sum) return a + b;
  if (combine == Scan::Operator::product) return a * b;
  return combine == Scan::Operator::min ? std::min(a, b) : std::max(a, b);
}

/// Calls `is_right(index, place in row, expected)` for each element, given `read(index)`.
template <class T, class Read, class IsRight>
Verdict check_rows(Scan::Operator combine, const ScanArgs& args, T initial, Read read,
                   IsRight is_right) {
  const int64_t length = extent_at(args.in, 0);
  for (int64_t first = 0; first < element_count(args.in); first += length) {
    T running = initial;
    for (int64_t i = first; i < first + length; ++i) {
      const T next = i == first && !args.initial ? read(i) : combined(combine, running, read(i));
      if (!is_right(i, i - first, args.initial ? running : next))
        return fmt::format("element {} of row {} is wrong", i - first, first / length);
      running = next;
    }
  }
  return std::nullopt;
}

uint64_t rank_of(const Sort& problem, const Bytes& keys, int64_t index) {
  const int size = size_of(problem.dtype);
  if (problem.max_key) return std::min(word_at(keys, index, size, false), *problem.max_key);
  if (kind_of(problem.dtype) == NumberKind::unsigned_integer)
    return word_at(keys, index, size, false);
  const auto key = static_cast<int64_t>(word_at(keys, index, size, true));
  const uint64_t magnitude = key & ((uint64_t{1} << (8 * size - 1)) - 1);
  return (key < 0 && !is_integer(problem.dtype) ? -1 - magnitude : key) ^ uint64_t { 1 } << 63;
}

}  // namespace

Rotation::Rotation(DType dtype, const Coord& shape, int copies)
    : dtype_(dtype),
      shape_(shape),
      buffer_(copies * shape.product() * size_of(dtype)),
      copies_(copies) {}

Tensor Rotation::at(int copy) const {
  return {buffer_.data() + buffer_.size() / copies_ * copy, dtype_, shape_};
}

Tensor Rotation::all() const { return {buffer_.data(), dtype_, {copies_ * shape_.product()}}; }

void spoil(const Tensor& tensor) {
  const int64_t bytes = tensor.extents()[0] * size_of(tensor.dtype());
  fill(Tensor(tensor.data(), DType::u8, {bytes}), Constant{0xa5});
}

Tensor bytes_of(const Buffer& buffer) {
  return {buffer.data(), DType::u8, {static_cast<int64_t>(buffer.size())}};
}

Bytes download(const Tensor& tensor) {
  const int size = size_of(tensor.dtype());
  Bytes bytes(element_count(tensor) * size);
  const size_t row = is_packed(tensor) ? bytes.size() : extent_at(tensor, 0) * size;
  for (int64_t i = 0; i * row < bytes.size(); ++i) {
    Buffer::copy(&bytes[i * row],
                 static_cast<std::byte*>(tensor.data()) + i * stride_at(tensor, 1) * size, row);
  }
  return bytes;
}

Verdict check_scan(const Scan& problem, const Bytes& in, const ScanArgs& args) {
  const scan::Types types(problem);
  if (problem.combine == Scan::Operator::custom || is_integer(types.in) != is_integer(types.out)) {
    refuse(
        "scan: only the built-in operators, from integers to integers or reals to reals, can be "
        "checked");
  }
  const Bytes out = download(args.out);
  const int in_size = size_of(types.in);
  const int out_size = size_of(types.out);
  const Scalar initial = args.initial.value_or(0);
  if (is_integer(types.out)) {
    const bool signed_in = is_signed(types.in);
    const auto read = [&](int64_t i) { return word_at(in, i, in_size, signed_in); };
    const auto is_right = [&](int64_t i, int64_t /*place*/, uint64_t right) {
      return std::memcmp(&out[i * out_size], &right, out_size) == 0;
    };
    const uint64_t first = element_of(initial, DType::i128, "scan", "initial")[0];
    if (!signed_in || problem.combine < Scan::Operator::min)
      return check_rows(problem.combine, args, first, read, is_right);
    return check_rows(
        problem.combine, args, int64_t(first), [&](int64_t i) { return int64_t(read(i)); },
        is_right);
  }

  // No value passes through more than 128 additions, each of which rounds a partial result. In a
  // product every rounding counts.
  const double roundoff = types.accumulator == DType::f32 ? 0x1p-24 : 0x1p-53;
  const double rounding = types.out == DType::bf16  ? 0x1p-8
                          : types.out == DType::f16 ? 0x1p-11
                          : types.out == DType::f32 ? 0x1p-24
                                                    : 0;
  long double largest = 0;
  const auto is_right = [&](int64_t i, int64_t place, long double right) {
    largest = std::max(place == 0 ? 0 : largest, std::abs(right));
    const long double error =
        problem.combine == Scan::Operator::sum
            ? 2 * largest * roundoff * (128 + (place < problem.split ? 0 : place / problem.split))
        : problem.combine == Scan::Operator::product ? std::abs(right) * roundoff * (place + 2)
                                                     : 0;
    const long double subnormal = types.out == DType::f16 ? 0x1p-25 : 0;
    return std::abs(value_of(&out[i * out_size], types.out).real() - right) <=
           error + (std::abs(right) + error) * rounding + subnormal;
  };
  const long double first =
      std::bit_cast<double>(element_of(initial, DType::f64, "scan", "initial")[0]);
  return check_rows(
      problem.combine, args, first,
      [&](int64_t i) { return value_of(&in[i * in_size], types.in).real(); }, is_right);
}

Verdict check_sort(const Sort& problem, const SortArgs& args) {
  const Bytes keys = download(args.keys);
  // With the old index beside each rank, any sort is stable.
  std::vector<std::pair<uint64_t, int64_t>> order(element_count(args.keys));
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    const uint64_t rank = rank_of(problem, keys, i);
    order[i] = {problem.descending ? problem.max_key.value_or(UINT64_MAX) - rank : rank, i};
  }
  std::ranges::sort(order);
  const auto differs = [](const Tensor& out, auto expected_at) {
    if (out.rank() == 0) return false;
    const Bytes got = download(out);
    const int size = size_of(out.dtype());
    for (int64_t i = element_count(out) - 1; i >= 0; --i) {
      if (std::memcmp(&got[i * size], expected_at(i, size), size) != 0) return true;
    }
    return false;
  };
  const Bytes values = args.values.rank() > 0 ? download(args.values) : Bytes();
  Element number = {};
  if (differs(args.out_keys, [&](int64_t i, int size) { return &keys[order[i].second * size]; }))
    return "the keys are wrong";
  if (differs(args.out_values, [&](int64_t i, int size) -> const void* {
        number[0] = order[i].second;
        if (values.empty()) return &number;
        return &values[order[i].second * size];
      }))
    return "the values are wrong";
  if (differs(args.starts, [&](int64_t i, int /*size*/) {
        number[0] =
            std::ranges::lower_bound(order, std::pair<uint64_t, int64_t>(i, 0)) - order.begin();
        return &number;
      }))
    return "the starts are wrong";
  return std::nullopt;
}

Verdict check_fill(const Tensor& out, const Pattern& pattern) {
  const Bytes got = download(out);
  if (!std::holds_alternative<Normal>(pattern)) {
    Bytes expected(got.size());
    fill_on_host(Tensor(expected.data(), out.dtype(), out.extents()), pattern);
    return got == expected ? std::nullopt : Verdict("the bits are not those that the host gives");
  }
  const DType part = part_of(out.dtype());
  const auto count = static_cast<long double>(got.size()) / size_of(part);
  long double sum = 0;
  long double squares = 0;
  for (size_t at = 0; at < got.size(); at += size_of(part)) {
    const long double value = (value_of(&got[at], part).real() - std::get<Normal>(pattern).mean) /
                              std::get<Normal>(pattern).stddev;
    sum += value;
    squares += value * value;
  }
  // The mean and the variance may each be off by six standard errors. The variance is also allowed
  // the error of rounding to two mantissa bits.
  const bool is_normal = std::abs(sum) <= 6 * std::sqrt(count) &&
                         std::abs(squares - count) <=
                             6 * std::sqrt(2 * count) + (size_of(part) == 1 ? count / 100 : 0);
  return is_normal ? std::nullopt : Verdict("the mean or the variance is wrong");
}

}  // namespace tilejit::verify
