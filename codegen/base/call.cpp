#include "codegen/base/call.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/ranges.h>

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"

namespace tilejit {
namespace {

bool is_left_out(const Operand& operand) {
  const auto* given = std::get_if<Tensor>(&operand.value);
  return given != nullptr && given->rank() == 0 && given->data() == nullptr;
}

/// Names are a few letters long, and comparing them in place is cheaper than calling memcmp.
bool is_named(const Operand& operand, std::string_view name) {
  return std::ranges::equal(operand.name, name, [](char x, char y) { return x == y; });
}

}  // namespace

void Call::allow_only(std::span<const std::string_view> names) const {
  if (options.sm_budget < 0)
    refuse("{}: sm_budget is {}, but must be 0 or more", op, options.sm_budget);
  for (const Operand& operand : operands) {
    if (is_left_out(operand)) continue;
    if (std::ranges::none_of(names,
                             [&](std::string_view name) { return is_named(operand, name); })) {
      refuse("{}: there is no operand {}; the operands are {}", op, quote(operand.name),
             fmt::join(names, ", "));
    }
    if (find(operand.name) != &operand) {
      refuse("{}: {} is given twice", op, operand.name);
    }
  }
}

const Operand* Call::find(std::string_view name) const {
  for (const Operand& operand : operands) {
    if (is_named(operand, name)) return is_left_out(operand) ? nullptr : &operand;
  }
  return nullptr;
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

bool Call::flag(std::string_view name, bool fallback) const {
  return element(name, DType::boolean, int{fallback})[0] != 0;
}

float Call::magnitude(std::string_view name, double fallback) const {
  const auto value =
      std::bit_cast<float>(static_cast<uint32_t>(element(name, DType::f32, fallback)[0]));
  if (!std::isfinite(value) || value < 0)
    refuse("{}: {} is {}, but must be finite and not negative", op, name, value);
  return value;
}

void Call::check_outputs(std::initializer_list<std::string_view> names,
                         std::string_view may_coincide) const {
  for (const std::string_view name : names) {
    if (!has(name)) continue;
    for (const Operand& other : operands) {
      const auto* given = std::get_if<Tensor>(&other.value);
      if (given == nullptr || other.name == name || is_left_out(other)) continue;
      check_view(op, other.name, *given);
      if (other.name == may_coincide && coincide(tensor(name), *given)) continue;
      check_apart(op, name, tensor(name), other.name, *given);
    }
  }
}

void Call::check_workspace(int64_t bytes) const {
  if (!has("workspace")) return;
  const Tensor& given = tensor("workspace");
  check_view(op, "workspace", given);
  const int64_t size = element_count(given) * size_of(given.dtype());
  if (size < bytes || !is_packed(given) || reinterpret_cast<uintptr_t>(given.data()) % 16 != 0) {
    refuse("{}: workspace has {} bytes at {}, but must be {} or more, packed and 16-byte aligned",
           op, size, given.data(), bytes);
  }
  check_outputs({"workspace"});
}

char* Call::workspace(int64_t bytes) const {
  return static_cast<char*>(has("workspace") ? tensor("workspace").data() : allocate(bytes));
}

int Call::blocks_for(int64_t units) const {
  constexpr int kMostBlocks = 1 << 30;
  return static_cast<int>(
      std::min<int64_t>(units, options.sm_budget > 0 ? options.sm_budget : kMostBlocks));
}

}  // namespace tilejit
