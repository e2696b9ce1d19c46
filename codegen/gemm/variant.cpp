#include "codegen/gemm/variant.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "codegen/gemm/formula.hpp"

namespace tilejit::gemm {
namespace {

/// Tensor and row scales apply to the finished sums.
bool scales_sums(const Gemm& problem) {
  return is_fp8(problem.dtype) && problem.scaling != Scaling::block;
}

bool is_scalar(const EpilogueOperand& operand) {
  return operand.kind == EpilogueOperand::Kind::scalar;
}

std::string sum_source(const Gemm& problem, std::string_view sum) {
  return scales_sums(problem) ? fmt::format("fn::multiply({0}, in.{0}_scale)", sum)
                              : std::string(sum);
}

std::string expression_of(const Formula& formula, const Gemm& problem) {
  switch (formula.kind) {
    case Formula::Kind::acc:
    case Formula::Kind::gate:
      return sum_source(problem, "sum");
    case Formula::Kind::up:
      return sum_source(problem, "up");
    case Formula::Kind::number:
      return fmt::format("{:.8e}F", formula.number);
    case Formula::Kind::operand:
      return fmt::format(
          fmt::runtime(is_scalar(problem.operands[formula.operand]) ? "scalars[{}]"
                                                                    : "convert<f32>(in.operand{})"),
          formula.operand);
    case Formula::Kind::call:
      break;
  }
  std::vector<std::string> arguments;
  arguments.reserve(formula.arguments.size());
  for (const Formula& argument : formula.arguments)
    arguments.push_back(expression_of(argument, problem));
  return fmt::format("fn::{}({})", name_of(formula.function), fmt::join(arguments, ", "));
}

std::string source_of(const Formula& formula, const Gemm& problem) {
  std::string scalars;
  std::string fields;
  std::vector<std::string> reads;
  for (int i = 0; scales_sums(problem) && i < (formula.is_gated() ? 2 : 1); ++i) {
    fields += fmt::format("    f32 {}_scale;\n", i == 0 ? "sum" : "up");
    reads.push_back(
        fmt::format("at.{}_scale({})", kScalings.at(static_cast<size_t>(problem.scaling)), i));
  }
  for (size_t i = 0; i < problem.operands.size(); ++i) {
    const EpilogueOperand& operand = problem.operands[i];
    const std::string_view dtype = name_of(dtype_of(operand, problem));
    if (is_scalar(operand)) {
      scalars +=
          fmt::format("    scalars[{0}] = scalar_of<{1}>(p.operands[{0}], tile);\n", i, dtype);
      continue;
    }
    fields += fmt::format("    {} operand{};\n", dtype, i);
    reads.push_back(fmt::format("at.{}<{}>({})",
                                kOperandKinds.at(static_cast<size_t>(operand.kind)), dtype, i));
  }
  return fmt::format(R"(struct Formula {{
  struct Inputs {{
{}  }};

  TJ_DEVICE Formula(const Params& p, OutputTile tile) {{
{}  }}

  static TJ_DEVICE Inputs read(const Site& at) {{
    return {{{}}};
  }}

  TJ_DEVICE f32 operator()(f32 sum, f32 up, const Inputs& in) const {{
    return {};
  }}

  f32 scalars[kMostOperands] = {{}};
}};)",
                     fields, scalars, fmt::join(reads, ", "), expression_of(formula, problem));
}

}  // namespace

Variant variant_of(const Gemm& problem) {
  check_problem(problem);
  const Formula formula = parse_formula(problem.epilogue, problem.operands);
  const bool has_formula = formula.kind != Formula::Kind::acc || scales_sums(problem);
  return {.dtype = problem.dtype,
          .out_dtype = out_dtype_of(problem),
          .a_major = problem.a_major,
          .b_major = problem.b_major,
          .b_dtype = problem.b_dtype.value_or(problem.dtype),
          .scaling = problem.scaling,
          .grouping = problem.grouping,
          .matrices = formula.is_gated() ? 2 : 1,
          .formula = has_formula ? source_of(formula, problem) : "",
          .reads_matrices = std::ranges::count(problem.operands, EpilogueOperand::Kind::matrix,
                                               &EpilogueOperand::kind) > 0};
}

}  // namespace tilejit::gemm
