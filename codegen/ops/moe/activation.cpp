#include "codegen/ops/moe/activation.hpp"

#include "codegen/base/refuse.hpp"
#include "codegen/ops/gemm/epilogue/formula.hpp"

// An activation has no operands, and no function has "gate" or "up" in its name. So wherever those
// letters are in a checked activation, they name a product.

namespace tilejit::moe {

void check_activation(const Moe& problem) {
  const gemm::Formula formula =
      with_context("moe: activation", [&] { return gemm::parse_expression(problem.activation); });
  if (!formula.has(gemm::Formula::Kind::up)) {
    refuse("moe: activation is {}, but must use gate and up, as {} does, or only up",
           quote(problem.activation), quote(Moe().activation));
  }
}

bool has_gate(const Moe& problem) { return problem.activation.find("gate") != std::string::npos; }

std::string epilogue_of(const Moe& problem) {
  const bool is_gated = has_gate(problem);
  std::string epilogue;
  for (std::string_view rest = problem.activation; !rest.empty();) {
    const std::string_view name = rest.starts_with("gate") ? "gate" : "up";
    if (!rest.starts_with(name)) {
      epilogue += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    const std::string product(is_gated ? name : "acc");
    epilogue += problem.has_biases ? fmt::format("({} + {}_bias)", product, name) : product;
    rest.remove_prefix(name.size());
  }
  return epilogue;
}

}  // namespace tilejit::moe
