#include "codegen/ops/gemm/problem/checks.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "codegen/base/refuse.hpp"

namespace tilejit::gemm {
namespace {

using Extents = llvm::SmallVector<int64_t, 3>;

Extents extents_of(llvm::ArrayRef<Extent> extents, const Sizes& sizes) {
  Extents numbers;
  for (const Extent& extent : extents) numbers.push_back(sizes.of(extent));
  return numbers;
}

void check_names(const OperandTable& table, const Call& call) {
  llvm::SmallVector<std::string_view, 24> names;
  for (const OperandSpec& spec : table.specs) names.push_back(spec.name);
  if (table.grouping == Grouping::masked) names.push_back("expected_rows");
  names.push_back("workspace");
  call.allow_only(std::span(names.data(), names.size()));
}

void check_layout(std::string_view name, const Tensor& tensor, Major major) {
  check_rank(name, tensor);
  for (int i = 0; i < tensor.rank(); ++i) {
    if (extent_at(tensor, i) > kMaxExtent) {
      refuse("gemm: {} is {}, but each extent must be 0 to 2^30", name, describe(tensor));
    }
    if (stride_at(tensor, i) < 0) {
      refuse("gemm: {} is {}, but no stride may be negative", name, describe(tensor));
    }
  }
  if (!has_major(tensor, major)) {
    const bool is_other = has_major(tensor, major == Major::row ? Major::column : Major::row);
    refuse("gemm: {} is {}, but must be {}-major, with a stride of 1 along each {}; {}", name,
           describe(tensor), major == Major::row ? "row" : "column",
           major == Major::row ? "row" : "column",
           !is_other       ? "copy it first"
           : name == "out" ? "swap a and b, and pass out transposed"
                           : fmt::format("change the problem's {}_major", name.front()));
  }
}

void check_count(const OperandSpec& spec, const Tensor& tensor, const Sizes& sizes,
                 Grouping grouping) {
  const int64_t count = extent_at(tensor, static_cast<int>(spec.extents.size()));
  if (grouping == Grouping::none || (grouping == Grouping::indexed && !spec.is_per_group)) {
    if (count == 1 || count == sizes.batch) return;
    refuse("gemm: {} has a batch of {}, but must have one matrix or as many as out, {}", spec.name,
           count, sizes.batch);
  }
  const bool is_for_each = spec.is_per_group || grouping == Grouping::masked;
  if (count != (is_for_each ? sizes.groups : 1)) {
    refuse("gemm: {} has {} matrices, but must have {}", spec.name, count,
           is_for_each ? fmt::format("one for each of the {} groups", sizes.groups)
                       : "one, with the rows of all the groups");
  }
}

void check_values(const OperandSpec& spec, const Tensor& tensor, const Sizes& sizes) {
  const int64_t rows = sizes.of(spec.extents[0]);
  const int64_t columns = sizes.of(spec.extents[1]);
  if (extent_at(tensor, 1) != rows || extent_at(tensor, 0) != columns) {
    refuse("gemm: {} is [{}], but must be {} = [{}, {}] for out = a · bᵀ", spec.name,
           fmt::join(tensor.extents(), ", "), letters_of(spec.extents), rows, columns);
  }
}

void check_routing(const OperandSpec& spec, const Tensor& tensor, const Sizes& sizes) {
  const int64_t length = sizes.of(spec.extents[0]);
  if (tensor.rank() != 1 || extent_at(tensor, 0) != length || !is_packed(tensor)) {
    refuse("gemm: {} is {}, but must be {} = [{}], and packed", spec.name, describe(tensor),
           letters_of(spec.extents), length);
  }
}

/// Scales and the epilogue's operands, which kernels read through their strides.
void check_strided(const OperandSpec& spec, const Tensor& tensor, const Sizes& sizes) {
  const auto wanted = spec.extents_as(tensor, sizes);
  const Extents extents = extents_of(wanted, sizes);
  const auto inner = static_cast<int>(extents.size());
  const int64_t count = extent_at(tensor, inner);
  const int64_t matrices = spec.matrices(sizes);
  if (!has_shape(tensor, extents, matrices)) {
    refuse("gemm: {} is [{}], but must be {}{}", spec.name, fmt::join(tensor.extents(), ", "),
           inner > 0 ? fmt::format("{} = [{}]", letters_of(wanted), fmt::join(extents, ", "))
           : spec.may_be_number() ? "a number or one element"
                                  : "one element",
           matrices > 1 ? fmt::format(", or have a leading dimension of {}", matrices) : "");
  }
  if (spec.major && !has_major(tensor, *spec.major)) {
    refuse("gemm: {} is {}, but must have a stride of 1 along each row", spec.name,
           describe(tensor));
  }
  if (spec.is(Side::out) && count != matrices)
    refuse("gemm: {} has {} matrices, but must have as many as out", spec.name, count);
}

/// Null for an operand that is given as a number.
const Tensor* tensor_of(const OperandSpec& spec, const Call& call) {
  if (const Operand* given = spec.may_be_number() ? call.find(spec.name) : nullptr;
      given != nullptr && std::holds_alternative<Scalar>(given->value)) {
    call.element(spec.name, DType::f32);
    return nullptr;
  }
  const Tensor& tensor = call.tensor(spec.name, spec.dtype);
  if (spec.kind == OperandSpec::Kind::values)
    check_layout(spec.name, tensor, spec.major.value_or(Major::row));
  return &tensor;
}

/// No output may overlap another operand, except that a matrix of the epilogue may be `out` itself.
void check_overlaps(const OperandTable& table, llvm::ArrayRef<const Tensor*> tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    const OperandSpec& output = table.specs[i];
    if (!output.is(Side::out)) continue;
    check_distinct("gemm", output.name, *tensors[i]);
    for (size_t j = 0; j < tensors.size(); ++j) {
      if (j == i || tensors[j] == nullptr) continue;
      const OperandSpec& other = table.specs[j];
      const bool is_in_place = output.kind == OperandSpec::Kind::values &&
                               other.is_matrix_of_epilogue() && coincide(*tensors[i], *tensors[j]);
      if (!is_in_place) check_apart("gemm", output.name, *tensors[i], other.name, *tensors[j]);
    }
  }
}

}  // namespace

void check_rank(std::string_view name, const Tensor& tensor) {
  if (tensor.rank() != 2 && tensor.rank() != 3) {
    refuse("gemm: {} has rank {}, but must be a matrix or a batch of them (rank 2 or 3)", name,
           tensor.rank());
  }
}

void check_spans(const OperandTable& table, int64_t batch, int64_t m) {
  const Sizes sizes = table.sizes_with(m, batch);
  for (const OperandSpec& spec : table.specs) {
    if (spec.kind > OperandSpec::Kind::packed) continue;
    Extents extents = extents_of(spec.extents, sizes);
    // One matrix of an input may serve a whole batch.
    if (spec.is(Side::out)) extents.insert(extents.begin(), batch);
    if (spec.is_per_group) extents.insert(extents.begin(), std::max<int64_t>(table.groups, 1));
    double bytes = size_of(spec.dtype);
    for (const int64_t extent : extents) bytes *= double(extent);
    if (bytes > double(kMaxSpan)) {
      refuse("gemm: {} would be [{}], but a tensor may span at most 2^40 bytes", spec.name,
             fmt::join(extents, ", "));
    }
  }
}

int64_t check_call(const OperandTable& table, const Call& call) {
  check_names(table, call);
  llvm::SmallVector<const Tensor*, 24> tensors;
  for (const OperandSpec& spec : table.specs) tensors.push_back(tensor_of(spec, call));
  const Tensor& out = call.tensor("out");
  const Sizes sizes = table.sizes_with(extent_at(*tensors.front(), 1), extent_at(out, 2));
  for (size_t i = 0; i < tensors.size(); ++i) {
    const OperandSpec& spec = table.specs[i];
    if (spec.kind == OperandSpec::Kind::values) {
      check_values(spec, *tensors[i], sizes);
      check_count(spec, *tensors[i], sizes, table.grouping);
    } else if (spec.kind == OperandSpec::Kind::packed) {
      check_packed("gemm", spec.name, *tensors[i], sizes.packed);
      check_count(spec, *tensors[i], sizes, table.grouping);
    } else if (spec.kind == OperandSpec::Kind::routing) {
      check_routing(spec, *tensors[i], sizes);
    } else if (tensors[i] != nullptr) {
      check_strided(spec, *tensors[i], sizes);
    }
  }
  if (table.grouping == Grouping::masked)
    check_extent("expected_rows", call.integer("expected_rows", 0));
  check_overlaps(table, tensors);
  return is_empty(out) ? 0 : sizes.m;
}

}  // namespace tilejit::gemm
