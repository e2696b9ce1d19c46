#include "codegen/ops/gemm/problem/variant.hpp"

#include <algorithm>

#include "codegen/ops/gemm/epilogue/source.hpp"

namespace tilejit::gemm {
namespace {

void list_operands(const Formula& formula, std::vector<size_t>& order) {
  if (formula.kind == Formula::Kind::operand && std::ranges::count(order, formula.operand) == 0)
    order.push_back(formula.operand);
  for (const Formula& argument : formula.arguments) list_operands(argument, order);
}

}  // namespace

Gemm in_order_of_use(Gemm problem) {
  std::vector<size_t> order;
  list_operands(parse_formula(problem.epilogue, problem.operands), order);
  std::vector<EpilogueOperand> operands;
  for (const size_t index : order) {
    EpilogueOperand& operand = operands.emplace_back(problem.operands[index]);
    if (operand.dtype == dtype_of({"", operand.kind}, problem)) operand.dtype.reset();
  }
  problem.operands = std::move(operands);
  return problem;
}

Variant variant_of(const Gemm& stated) {
  check_problem(stated);
  const Gemm problem = in_order_of_use(stated);
  const Formats formats = formats_of(problem);
  const Formula formula = parse_formula(problem.epilogue, problem.operands);

  FormulaInputs inputs = {problem.operands, std::nullopt};
  for (EpilogueOperand& operand : inputs.operands) operand.dtype = dtype_of(operand, problem);
  // A scale that is the same all along K can wait until the sum is finished.
  if (formats.a.is_scaled() && !formats.b.has_block_scales()) inputs.scaling = formats.b.scaling();
  const bool has_formula = formula.kind != Formula::Kind::acc || inputs.scaling;

  Variant variant = {formats, problem.a_major, problem.b_major, problem.grouping};
  variant.matrices = formula.is_gated() ? 2 : 1;
  if (formats.b.is_packed()) variant.parts = parts_of_k(problem.n, problem.k);
  if (has_formula) variant.formula = source_of(formula, inputs);
  variant.reads_matrices = std::ranges::count(problem.operands, EpilogueOperand::Kind::matrix,
                                              &EpilogueOperand::kind) > 0;
  return variant;
}

}  // namespace tilejit::gemm
