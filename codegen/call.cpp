#include "codegen/call.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "codegen/refuse.hpp"
#include "codegen/views.hpp"

namespace tilejit {

void Call::allow_only(std::span<const std::string_view> names) const {
  if (options.sm_budget < 0)
    refuse("{}: sm_budget is {}, but must be 0 or more", op, options.sm_budget);
  for (const Operand& operand : operands) {
    if (std::ranges::find(names, operand.name) == names.end()) {
      refuse("{}: there is no operand {}; the operands are {}", op, quote(operand.name),
             fmt::join(names, ", "));
    }
    if (&*std::ranges::find(operands, operand.name, &Operand::name) != &operand) {
      refuse("{}: {} is given twice", op, operand.name);
    }
  }
}

const Operand* Call::find(std::string_view name) const {
  const auto found = std::ranges::find(operands, name, &Operand::name);
  if (found == operands.end()) return nullptr;
  const auto* given = std::get_if<Tensor>(&found->value);
  return given != nullptr && given->rank() == 0 && given->data() == nullptr ? nullptr : &*found;
}

const Tensor& Call::tensor(std::string_view name) const {
  const Operand* operand = find(name);
  if (operand == nullptr) refuse("{}: {} is missing", op, name);
  const auto* given = std::get_if<Tensor>(&operand->value);
  if (given == nullptr) refuse("{}: {} is a number, but must be a tensor", op, name);
  return *given;
}

const Tensor& Call::tensor(std::string_view name, DType dtype) const {
  const Tensor& given = tensor(name);
  if (given.dtype() != dtype) {
    refuse("{}: {} is {}, but this problem needs {}", op, name, name_of(given.dtype()),
           name_of(dtype));
  }
  check_view(op, name, given);
  return given;
}

Element Call::element(std::string_view name, DType dtype, std::optional<Scalar> fallback) const {
  const Operand* operand = find(name);
  if (operand == nullptr) {
    if (!fallback) refuse("{}: {} is missing", op, name);
    return element_of(*fallback, dtype, op, name);
  }
  const auto* scalar = std::get_if<Scalar>(&operand->value);
  if (scalar == nullptr) refuse("{}: {} is a tensor, but must be a number", op, name);
  return element_of(*scalar, dtype, op, name);
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return static_cast<int64_t>(element(name, DType::i64, fallback)[0]);
}

int Call::blocks_for(int64_t units) const {
  constexpr int kMostBlocks = 1 << 30;
  return static_cast<int>(
      std::min<int64_t>(units, options.sm_budget > 0 ? options.sm_budget : kMostBlocks));
}

}  // namespace tilejit
