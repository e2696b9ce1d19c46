#include "verify/host_copy.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "codegen/base/views.hpp"
#include "verify/gpu.hpp"
#include "verify/numbers.hpp"

namespace tilejit::verify {
namespace {

/// Attention's reference reads so many elements that it looks the narrow ones up.
const std::vector<double>& all_values_of(DType dtype) {
  static std::map<DType, std::vector<double>> tables;
  std::vector<double>& table = tables[dtype];
  for (auto bits = uint32_t(table.size()); bits < 1U << 8 * size_of(dtype); ++bits)
    table.push_back(double(value_of(reinterpret_cast<const std::byte*>(&bits), dtype).real()));
  return table;
}

}  // namespace

HostCopy::HostCopy(const Tensor& tensor) : tensor_(tensor) {
  if (!is_given() || is_empty(tensor)) return;
  int64_t last = 0;
  for (int i = 0; i < tensor.rank(); ++i) last += (extent_at(tensor, i) - 1) * stride_at(tensor, i);
  bytes_.resize((last + 1) * size_of(tensor.dtype()));
  Buffer::copy(bytes_.data(), tensor.data(), bytes_.size());
}

const std::byte* HostCopy::element(int64_t row, int64_t column) const {
  int64_t offset = column * stride_at(tensor_, 0);
  for (int i = 1; i < tensor_.rank(); row /= extent_at(tensor_, i++))
    offset += row % extent_at(tensor_, i) * stride_at(tensor_, i);
  return &bytes_[offset * size_of(tensor_.dtype())];
}

float HostCopy::value(int64_t row, int64_t column) const {
  return static_cast<float>(value_of(element(row, column), tensor_.dtype()).real());
}

std::vector<double> HostCopy::row(int64_t row) const {
  const DType dtype = tensor_.dtype();
  const int size = size_of(dtype);
  const double* table = size <= 2 ? all_values_of(dtype).data() : nullptr;
  const int64_t step = stride_at(tensor_, 0) * size;
  std::vector<double> values(extent_at(tensor_, 0));
  const std::byte* at = element(row, 0);
  for (double& value : values) {
    uint16_t bits = 0;
    std::memcpy(&bits, at, size == 1 ? 1 : 2);
    value = table != nullptr ? table[bits] : double(value_of(at, dtype).real());
    at += step;
  }
  return values;
}

double HostCopy::at(int64_t index, double absent) const {
  return is_given() ? double(value_of(element(0, index), tensor_.dtype()).real()) : absent;
}

double rounding_error(double value, DType dtype) {
  const auto [bits, least_exponent] = dtype == DType::bf16   ? std::pair(8, -126)
                                      : dtype == DType::f16  ? std::pair(11, -14)
                                      : dtype == DType::e4m3 ? std::pair(4, -6)
                                                             : std::pair(24, -126);
  return std::ldexp(std::max(std::abs(value), std::ldexp(1, least_exponent)), -bits);
}

}  // namespace tilejit::verify
