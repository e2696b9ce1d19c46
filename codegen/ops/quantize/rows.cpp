#include "codegen/ops/quantize/rows.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"

namespace tilejit::quantize {

void check_rows(std::string_view op, std::string_view name, const Tensor& tensor) {
  check_extents(op, name, tensor);
  if (tensor.rank() != 2 && tensor.rank() != 3) {
    refuse("{}: {} has rank {}, but must be a matrix or a batch of them (rank 2 or 3)", op, name,
           tensor.rank());
  }
  if (!has_major(tensor, Major::row)) {
    refuse("{}: {} is {}, but must have a stride of 1 along each row; copy it first", op, name,
           describe(tensor));
  }
}

void check_output(std::string_view op, std::string_view name, const Tensor& out, const Tensor& in) {
  check_rows(op, name, out);
  if (!std::ranges::equal(in.extents(), out.extents())) {
    refuse("{}: {} is [{}], but must have the shape of in, [{}]", op, name,
           fmt::join(out.extents(), ", "), fmt::join(in.extents(), ", "));
  }
  check_distinct(op, name, out);
}

void check_scales(std::string_view op, Scaling scaling, const Tensor& scales, const Tensor& in) {
  std::array<int64_t, 3> extents{};
  const std::span wanted = std::span(extents).first(in.rank());
  std::ranges::copy(in.extents(), wanted.begin());
  const bool is_by_row = scaling == Scaling::row;
  wanted.back() = is_by_row ? 1 : ceil_div(wanted.back(), kScaledColumns);
  if (!std::ranges::equal(scales.extents(), wanted) &&
      !(is_by_row && std::ranges::equal(scales.extents(), wanted.first(in.rank() - 1)))) {
    refuse("{}: scales is [{}], but must be [{}], with one for each {}", op,
           fmt::join(scales.extents(), ", "), fmt::join(wanted, ", "),
           is_by_row ? "row" : "128 columns of a row");
  }
  check_distinct(op, "scales", scales);
}

BatchedRows rows_of(const Tensor& tensor) {
  return {tensor.data(), stride_at(tensor, 2), stride_at(tensor, 1)};
}

BatchedRows scale_rows_of(const Tensor& scales, const Tensor& in) {
  if (scales.rank() == in.rank()) return rows_of(scales);
  return {scales.data(), stride_at(scales, 1), stride_at(scales, 0)};
}

}  // namespace tilejit::quantize
