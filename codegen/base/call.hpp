#pragma once

#include <optional>
#include <span>
#include <string_view>

#include <llvm/ADT/STLExtras.h>

#include "codegen/base/dtype.hpp"
#include "tilejit/launch.hpp"
#include "tilejit/operand.hpp"

namespace tilejit {

/// One call of an op. Its getters refuse an operand that is missing or of the wrong kind, and
/// allocate nothing otherwise. A `Tensor()` counts as missing.
struct Call {
  std::string_view op;
  std::span<const Operand> operands;
  LaunchOptions options{};

  /// Allocates from the stream's memory pool. The memory is freed after the call's last launch.
  llvm::function_ref<void*(int64_t bytes)> allocate{};

  /// An op's promise to a GEMM that is one of its parts: the offsets were written before the
  /// previous kernel's wait ended, so the GEMM may read them before its own.
  bool routing_is_settled = false;

  /// Refuses an operand that is given twice or is not among `names`, and options out of range.
  void allow_only(std::span<const std::string_view> names) const;
  void allow_only(std::initializer_list<std::string_view> names) const {
    allow_only(std::span(names));
  }

  /// A call of one of the op's parts, with the same options and the same pool.
  Call with(std::span<const Operand> others) const { return {op, others, options, allocate}; }

  /// The same call, held to its problem's SM budget as well as to its own. Zero is no limit.
  Call within(int sm_budget) const {
    Call call = *this;
    if (sm_budget > 0 && (options.sm_budget == 0 || sm_budget < options.sm_budget))
      call.options.sm_budget = sm_budget;
    return call;
  }

  bool has(std::string_view name) const { return find(name) != nullptr; }

  const Tensor& tensor(std::string_view name) const;

  /// The operand of this name, which must have this dtype and pass `check_view`.
  const Tensor& tensor(std::string_view name, DType dtype) const;

  Element element(std::string_view name, DType dtype,
                  std::optional<Scalar> fallback = std::nullopt) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  bool flag(std::string_view name, bool fallback) const;

  /// Refuses a number that is negative or not finite.
  float magnitude(std::string_view name, double fallback) const;

  /// Refuses any of these tensors that overlaps another operand, unless that one is named
  /// `may_coincide` and is the very same.
  void check_outputs(std::initializer_list<std::string_view> names,
                     std::string_view may_coincide = {}) const;

  /// Refuses a "workspace" that is given but cannot serve for this many bytes.
  void check_workspace(int64_t bytes) const;

  /// The operand "workspace" if it is given, or else memory from the stream's pool.
  char* workspace(int64_t bytes) const;

  /// How many blocks to launch for this many units of work, which the blocks take in turn. It is at
  /// most the SM budget, since limiting the grid is the only way to limit the SMs that are
  /// occupied.
  int blocks_for(int64_t units) const;

  const Operand* find(std::string_view name) const;
};

inline Operand optional_operand(std::string_view name, const std::optional<Scalar>& value) {
  return value ? Operand{name, *value} : Operand{};
}

}  // namespace tilejit
