#pragma once

// The language of epilogues. Source is written from the tree, so a user's text never reaches it.

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tilejit/gemm.hpp"

namespace tilejit {

constexpr std::array<std::string_view, 4> names_of(EpilogueOperand::Kind /*any*/) {
  return {"scalar", "row", "column", "matrix"};
}

}  // namespace tilejit

namespace tilejit::gemm {

/// Each has its namesake in templates/gemm/functions.cuh.
enum class Function {
  add,
  subtract,
  multiply,
  divide,
  negate,
  min,
  max,
  clamp,
  relu,
  silu,
  sigmoid,
  tanh,
  gelu,
  gelu_tanh
};

std::string_view name_of(Function function);

struct Formula {
  enum class Kind { acc, gate, up, number, operand, call };

  Kind kind = Kind::acc;
  float number = 0;
  size_t operand = 0;  ///< An index into the problem's.
  Function function = Function::add;
  std::vector<Formula> arguments{};

  /// Whether a node of this kind is anywhere in the tree.
  bool has(Kind wanted) const;

  bool is_gated() const { return has(Kind::gate) || has(Kind::up); }
};

/// Blank text is `acc`. A refusal gives the column, and points at it.
Formula parse_formula(std::string_view text, std::span<const EpilogueOperand> operands);

/// The same with no operands, and without the rules on which products an epilogue must use.
Formula parse_expression(std::string_view text);

/// Whether the language has a meaning of its own for the name.
bool is_keyword(std::string_view name);

}  // namespace tilejit::gemm
