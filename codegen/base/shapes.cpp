#include "codegen/base/shapes.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"

namespace tilejit {
namespace {

/// Such as "[tokens, heads] = [any, 32]".
std::string spelled(std::initializer_list<Dimension> shape) {
  std::vector<std::string_view> names;
  std::vector<std::string> extents;
  for (const auto& [name, extent] : shape) {
    names.push_back(name);
    extents.push_back(extent == Dimension::kAny ? "any" : fmt::to_string(extent));
  }
  return fmt::format("[{}] = [{}]", fmt::join(names, ", "), fmt::join(extents, ", "));
}

}  // namespace

const Tensor& shaped(const Call& call, std::string_view name, std::initializer_list<DType> dtypes,
                     std::initializer_list<Dimension> shape) {
  const Tensor& tensor = call.tensor(name);
  if (std::ranges::count(dtypes, tensor.dtype()) == 0) {
    std::vector<std::string_view> names;
    for (const DType dtype : dtypes) names.push_back(name_of(dtype));
    refuse("{}: {} is {}, but must be {}", call.op, name, name_of(tensor.dtype()),
           fmt::join(names, " or "));
  }
  check_view(call.op, name, tensor);
  const auto fits = [](int64_t extent, const Dimension& wanted) {
    return wanted.extent == Dimension::kAny || wanted.extent == extent;
  };
  if (!std::ranges::equal(tensor.extents(), shape, fits)) {
    refuse("{}: {} is [{}], but must be {}", call.op, name, fmt::join(tensor.extents(), ", "),
           spelled(shape));
  }
  return tensor;
}

const Tensor& shaped_rows(const Call& call, std::string_view name,
                          std::initializer_list<DType> dtypes,
                          std::initializer_list<Dimension> shape) {
  const Tensor& tensor = shaped(call, name, dtypes, shape);
  if (!has_major(tensor, Major::row)) {
    refuse("{}: {} is {}, but must have a stride of 1 along each row; copy it first", call.op, name,
           describe(tensor));
  }
  return tensor;
}

bool has_aligned_rows(const Call& call, std::string_view name) {
  if (!call.has(name)) return true;
  const Tensor& tensor = call.tensor(name);
  auto bits = reinterpret_cast<uintptr_t>(tensor.data());
  for (int i = 1; i < tensor.rank(); ++i) bits |= stride_at(tensor, i) * size_of(tensor.dtype());
  return bits % 16 == 0 || is_empty(tensor);
}

void check_aligned_rows(const Call& call, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (has_aligned_rows(call, name)) continue;
    refuse("{}: {} is {} at {}, but each row must start at a multiple of 16 bytes; copy it first",
           call.op, name, describe(call.tensor(name)), call.tensor(name).data());
  }
}

void check_left_out(const Call& call, std::initializer_list<std::string_view> names,
                    std::string_view reason) {
  for (const std::string_view name : names) {
    if (call.has(name)) refuse("{}: {} is given, but {}", call.op, name, reason);
  }
}

void check_16_bit(std::string_view op, DType dtype) {
  if (dtype != DType::bf16 && dtype != DType::f16)
    refuse("{}: dtype is {}, but must be bf16 or f16", op, name_of(dtype));
}

}  // namespace tilejit
