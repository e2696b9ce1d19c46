#include "codegen/ops/gemm/epilogue/source.hpp"

#include <fmt/ranges.h>

#include "codegen/base/codec.hpp"
#include "codegen/base/format.hpp"

namespace tilejit::gemm {
namespace {

bool is_scalar(const EpilogueOperand& operand) {
  return operand.kind == EpilogueOperand::Kind::scalar;
}

std::string sum_source(const FormulaInputs& inputs, std::string_view sum) {
  return inputs.scaling ? fmt::format("fn::multiply({0}, in.{0}_scale)", sum) : std::string(sum);
}

std::string expression_of(const Formula& formula, const FormulaInputs& inputs) {
  switch (formula.kind) {
    case Formula::Kind::acc:
    case Formula::Kind::gate:
      return sum_source(inputs, "sum");
    case Formula::Kind::up:
      return sum_source(inputs, "up");
    case Formula::Kind::number:
      return fmt::format("{:.8e}F", formula.number);
    case Formula::Kind::operand:
      return fmt::format(
          fmt::runtime(is_scalar(inputs.operands[formula.operand]) ? "scalars[{}]"
                                                                   : "convert<f32>(in.operand{})"),
          formula.operand);
    case Formula::Kind::call:
      break;
  }
  std::vector<std::string> arguments;
  arguments.reserve(formula.arguments.size());
  for (const Formula& argument : formula.arguments)
    arguments.push_back(expression_of(argument, inputs));
  return fmt::format("fn::{}({})", name_of(formula.function), fmt::join(arguments, ", "));
}

}  // namespace

std::string source_of(const Formula& formula, const FormulaInputs& inputs) {
  std::string scalars;
  std::string fields;
  std::vector<std::string> reads;
  for (int i = 0; inputs.scaling && i < (formula.is_gated() ? 2 : 1); ++i) {
    fields += fmt::format("    f32 {}_scale;\n", i == 0 ? "sum" : "up");
    reads.push_back(fmt::format("at.{}_scale({})", name_of(*inputs.scaling), i));
  }
  for (size_t i = 0; i < inputs.operands.size(); ++i) {
    const EpilogueOperand& operand = inputs.operands[i];
    const std::string_view dtype = name_of(operand.dtype.value_or(DType::f32));
    if (is_scalar(operand)) {
      scalars +=
          fmt::format("    scalars[{0}] = scalar_of<{1}>(p.operands[{0}], tile);\n", i, dtype);
      continue;
    }
    fields += fmt::format("    {} operand{};\n", dtype, i);
    reads.push_back(fmt::format("at.{}<{}>({})", name_of(operand.kind), dtype, i));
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
                     fields, scalars, fmt::join(reads, ", "), expression_of(formula, inputs));
}

}  // namespace tilejit::gemm
