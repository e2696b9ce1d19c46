#include "codegen/ops/conform/copies.hpp"

#include <algorithm>
#include <bit>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"

namespace tilejit::conform {
namespace {

using Kind = Need::Kind;

bool is_matrix(Kind kind) { return kind == Kind::aligned_rows || kind == Kind::aligned_columns; }

/// The tensor with its lines as rows.
Tensor by_lines(const Tensor& tensor, Kind kind) {
  return kind == Kind::aligned_columns ? tensor.transposed() : tensor;
}

bool must_be_copied(const Tensor& tensor, Kind kind) {
  const DType dtype = tensor.dtype();
  if (kind == Kind::f32) return dtype == DType::bf16 || dtype == DType::f16;
  if (!is_matrix(kind)) {
    return (dtype == DType::i64 && kind == Kind::packed_i32) ||
           ((dtype == DType::i32 || dtype == DType::i64) && !is_packed(tensor));
  }
  if (tensor.rank() < 2 || is_empty(tensor)) return false;
  const Tensor lines = by_lines(tensor, kind);
  return has_major(lines, Major::row) && stride_at(lines, 1) >= 0 && stride_at(lines, 2) >= 0 &&
         !has_aligned_rows(lines);
}

/// Null unless the call has the operand, and it is not what the kernels read.
const Operand* unfit_operand(const Need& need, const Call& call) {
  const Operand* operand = call.find(need.name);
  const Tensor* tensor = operand == nullptr ? nullptr : std::get_if<Tensor>(&operand->value);
  if (tensor == nullptr || tensor->rank() > 3) return nullptr;
  check_extents(call.op, need.name, *tensor);
  return must_be_copied(*tensor, need.kind) ? operand : nullptr;
}

/// One matrix that serves a whole batch is copied once.
int64_t matrices_to_copy(const Tensor& tensor, Kind kind) {
  return is_matrix(kind) && stride_at(tensor, 2) == 0 ? 1 : extent_at(tensor, 2);
}

/// TMA is slower if rows straddle L2's lines, so long rows start where those do.
int64_t pitch_of_copy(const Tensor& lines, Kind kind) {
  const int64_t length = extent_at(lines, 0);
  const int size = size_of(lines.dtype());
  if (!is_matrix(kind)) return length;
  return round_up(length, (length * size > 2048 ? 128 : kConformedBytes) / size);
}

DType dtype_of_copy(const Tensor& tensor, Kind kind) {
  return is_matrix(kind) ? tensor.dtype() : kind == Kind::f32 ? DType::f32 : DType::i32;
}

Tensor copy_of(const Tensor& tensor, Kind kind, uintptr_t address) {
  const Tensor lines = by_lines(tensor, kind);
  const int64_t pitch = pitch_of_copy(lines, kind);
  const std::array<int64_t, 3> strides = {
      matrices_to_copy(lines, kind) > 1 ? extent_at(lines, 1) * pitch : 0, pitch, 1};
  return by_lines({std::bit_cast<void*>(address), dtype_of_copy(tensor, kind), lines.extents(),
                   std::span(strides).last(lines.rank())},
                  kind);
}

ConformJob job_of(const Tensor& tensor, Kind kind, uintptr_t address) {
  const Tensor lines = by_lines(tensor, kind);
  const int size = is_matrix(kind) ? size_of(tensor.dtype()) : 1;
  ConformJob job = {.kind = ConformJob::Kind::bytes,
                    .from = tensor.data(),
                    .to = std::bit_cast<void*>(address),
                    .batch = matrices_to_copy(lines, kind),
                    .rows = extent_at(lines, 1),
                    .columns = extent_at(lines, 0) * size,
                    .from_strides = {stride_at(lines, 2) * size, stride_at(lines, 1) * size,
                                     is_matrix(kind) ? 1 : stride_at(lines, 0)},
                    .to_pitch = pitch_of_copy(lines, kind) * size};
  using enum ConformJob::Kind;
  if (kind == Kind::f32) {
    job.kind = tensor.dtype() == DType::bf16 ? bf16_to_f32 : f16_to_f32;
  } else if (!is_matrix(kind)) {
    job.kind = tensor.dtype() == DType::i32 ? i32_to_i32 : i64_to_i32;
  }
  return job;
}

}  // namespace

Copies::Copies(std::span<const Need> needs, const Call& call, bool with_optional) : call_(call) {
  // One operand that is left as it is would lose what the other copies gain.
  const auto is_left = [&](const Need& need) {
    return unfit_operand(need, call) != nullptr &&
           !is_copied(need.worth, element_count(call.tensor(need.name)));
  };
  for (const Need& need : needs) {
    const Operand* operand = unfit_operand(need, call);
    if (operand == nullptr) continue;
    const bool is_optional = need.worth != Need::Worth::required;
    if (is_optional && (!with_optional || std::ranges::any_of(needs, is_left))) continue;
    const Kind kind = need.kind;
    const Tensor* tensor = &std::get<Tensor>(operand->value);
    copies_.push_back({operand, kind, bytes_});
    if (is_empty(*tensor)) continue;
    const Tensor lines = by_lines(*tensor, kind);
    const int64_t elements =
        matrices_to_copy(lines, kind) * extent_at(lines, 1) * pitch_of_copy(lines, kind);
    bytes_ += round_up(elements * size_of(dtype_of_copy(lines, kind)), 256);
  }
}

bool Copies::has_matrices() const {
  return std::ranges::any_of(copies_, [](const Copy& copy) { return is_matrix(copy.kind); });
}

Copies::OperandList Copies::operands_at(uintptr_t address) const {
  OperandList operands;
  const Operand* workspace = call_.find("workspace");
  for (const Operand& operand : call_.operands) {
    if (&operand == workspace) continue;
    operands.push_back(operand);
    const auto* copy = std::ranges::find(copies_, &operand, &Copy::original);
    if (copy != copies_.end())
      operands.back().value =
          copy_of(std::get<Tensor>(operand.value), copy->kind, address + copy->offset);
  }
  return operands;
}

ConformParams Copies::params_at(uintptr_t address) const {
  ConformParams params = {};
  for (const auto& [original, kind, offset] : copies_) {
    const auto& tensor = std::get<Tensor>(original->value);
    if (!is_empty(tensor)) params.jobs[params.count++] = job_of(tensor, kind, address + offset);
  }
  return params;
}

void Copies::check_originals(std::initializer_list<std::string_view> outputs) const {
  for (const Copy& copy : copies_) {
    const std::string_view input = copy.original->name;
    const auto& tensor = std::get<Tensor>(copy.original->value);
    check_view(call_.op, input, tensor);
    for (const std::string_view output : outputs) {
      if (call_.has(output)) check_apart(call_.op, output, call_.tensor(output), input, tensor);
    }
  }
}

}  // namespace tilejit::conform
