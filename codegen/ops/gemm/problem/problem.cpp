#include "codegen/ops/gemm/problem/problem.hpp"

#include <algorithm>

#include "codegen/base/codec.hpp"
#include "codegen/base/op.hpp"
#include "codegen/base/packing.hpp"
#include "codegen/emit/source_writer.hpp"
#include "codegen/ops/gemm/epilogue/formula.hpp"
#include "codegen/ops/gemm/problem/args.hpp"
#include "templates/gemm/params.cuh"

namespace tilejit::gemm {
namespace {

constexpr int64_t kMostGroups = 1 << 16;

/// What stands in for a format with scales where a plain number is needed.
constexpr DType kUsualDType = DType::bf16;

bool is_scaled(Format::Use use, DType dtype) {
  const Format* format = find_format(use, dtype);
  return format != nullptr && format->is_scaled();
}

bool is_plain(Format::Use use, DType dtype) {
  return find_format(use, dtype) != nullptr && !is_scaled(use, dtype);
}

/// Scaled inputs may give any output. Plain ones are never rounded to another plain input type.
const Format& output_format(const Gemm& problem) {
  const DType dtype = out_dtype_of(problem);
  const Format* out = find_format(Format::output, dtype);
  const bool is_free = has_scaled_inputs(problem);
  if (out == nullptr ||
      (!is_free && dtype != problem.dtype && is_plain(Format::activations, dtype))) {
    refuse("gemm: out_dtype, that of out, is {}, but must be {}", name_of(dtype),
           is_free ? dtypes_for(Format::output)
                   : fmt::format("{} like the inputs, f32 or e4m3", name_of(problem.dtype)));
  }
  return *out;
}

void check_order(std::string_view name, const Format& format, Major major) {
  if (major == Major::column && !format.may_be_column_major()) {
    refuse(
        "gemm: {} is column-major, but the tensor cores take {} only with K contiguous; copy it "
        "first",
        name, format.element.name);
  }
}

const Format& packed_weights_of(const Gemm& problem, const Format& out) {
  const Format& format = packed_format("gemm: b_format", problem.b_format);
  check_packable("gemm", format, problem.dtype, problem.n, problem.k);
  if (problem.a_major == Major::column)
    refuse("gemm: a is column-major, but must be row-major for packed weights; copy it first");
  if (problem.b_major == Major::column)
    refuse("gemm: b_major is column, but packed weights have no order");
  if (out.is_scaled() && problem.grouping != Grouping::none)
    refuse("gemm: out is {}, which packed weights cannot give for groups; quantize it afterwards",
           out.element.name);
  return format;
}

void check_groups(const Gemm& problem) {
  if (problem.grouping == Grouping::none) {
    if (problem.groups != 0)
      refuse("gemm: groups is {}, which needs a grouping of sorted, masked or indexed",
             problem.groups);
    return;
  }
  if (problem.groups < 1 || problem.groups > kMostGroups) {
    refuse("gemm: groups is {}, but must be 1 to {}", problem.groups, kMostGroups);
  }
  if (problem.a_major == Major::column)
    refuse("gemm: a is column-major, but must be row-major for groups");
}

void check_operands(const Gemm& problem) {
  if (std::ssize(problem.operands) > kMostOperands) {
    refuse("gemm: there are {} operands, but the most is {}", problem.operands.size(),
           kMostOperands);
  }
  for (const EpilogueOperand& operand : problem.operands) {
    check_identifier("gemm: an operand's name", operand.name);
    if (is_keyword(operand.name) || operand.name == "expected_rows" ||
        std::ranges::count(kTensorFields, operand.name, &TensorField::name) > 0 ||
        std::ranges::count(problem.operands, operand.name, &EpilogueOperand::name) > 1) {
      refuse("gemm: an operand's name is {}, which is taken; choose another", operand.name);
    }
    const DType dtype = dtype_of(operand, problem);
    if (!is_plain(Format::output, dtype)) {
      refuse("gemm: operand {} is {}, but must be bf16, f16 or f32", operand.name, name_of(dtype));
    }
  }
}

}  // namespace

Formats formats_of(const Gemm& problem) {
  const DType of_a = problem.dtype;
  const DType of_b = problem.b_dtype.value_or(of_a);
  if (find_format(Format::activations, of_a) == nullptr) {
    refuse("gemm: dtype, that of a and b, is {}, but must be {}", name_of(of_a),
           dtypes_for(Format::activations));
  }
  if (of_b != of_a && !(has_scaled_inputs(problem) && is_scaled(Format::weights, of_b))) {
    refuse("gemm: b is {}, but this problem needs {}; only the two FP8 types may be mixed",
           name_of(of_b), name_of(of_a));
  }
  const Format& out = output_format(problem);
  const Format* a = find_format(Format::activations, of_a, problem.scaling);
  const Format* b = find_format(Format::weights, of_b, problem.scaling);
  if (a == nullptr || b == nullptr) {
    refuse("gemm: scaling is {}, which needs a and b to be {}, not {} and {}",
           name_of(problem.scaling), dtypes_for(Format::activations, problem.scaling),
           name_of(of_a), name_of(of_b));
  }
  if (problem.scale_fmt != ScaleFormat::f32 && !out.is_scaled()) {
    refuse(
        "gemm: scale_fmt is {}, but out is {}, which has no scales; the scales of a and b are used "
        "as they are",
        name_of(problem.scale_fmt), out.element.name);
  }
  if (!problem.b_format.empty()) return {*a, packed_weights_of(problem, out), out};
  check_order("a", *a, problem.a_major);
  check_order("b", *b, problem.b_major);
  return {*a, *b, out};
}

bool has_scaled_inputs(const Gemm& problem) {
  return is_scaled(Format::activations, problem.dtype);
}

DType default_out_dtype(const Gemm& problem) {
  return has_scaled_inputs(problem) ? kUsualDType : problem.dtype;
}

DType out_dtype_of(const Gemm& problem) {
  return problem.out_dtype ? *problem.out_dtype : default_out_dtype(problem);
}

DType dtype_of(const EpilogueOperand& operand, const Gemm& problem) {
  if (operand.dtype) return *operand.dtype;
  if (operand.kind == EpilogueOperand::Kind::scalar) return DType::f32;
  const DType out = out_dtype_of(problem);
  return is_scaled(Format::output, out) ? kUsualDType : out;
}

void check_extent(std::string_view name, int64_t extent) {
  if (extent < 0 || extent > kMaxExtent) {
    refuse("gemm: {} is {}, but must be 0 to 2^30", name, extent);
  }
}

Range checked_range(Range m) {
  if (m == kEverySize) return {0, kMaxExtent};
  check_extent("m", m.first);
  check_extent("m", m.last);
  if (m.first > m.last) refuse("gemm: m is {}..{}, but a range must ascend", m.first, m.last);
  return m;
}

void check_problem(const Gemm& problem) {
  check_extent("n", problem.n);
  check_extent("k", problem.k);
  check_extent("sm_budget", problem.sm_budget);
  formats_of(problem);
  check_groups(problem);
  check_operands(problem);
}

}  // namespace tilejit::gemm
