#pragma once

// Checks of an operand against the shape that its op's manual gives it. None of them allocates.

#include <initializer_list>
#include <string_view>

#include "codegen/base/call.hpp"

namespace tilejit {

/// A dimension's name, and its extent if that is known already.
struct Dimension {
  static constexpr int64_t kAny = -1;

  std::string_view name;
  int64_t extent = kAny;
};

/// The operand of this name, which must have one of these dtypes and this shape.
const Tensor& shaped(const Call& call, std::string_view name, std::initializer_list<DType> dtypes,
                     std::initializer_list<Dimension> shape);

/// It must also have a stride of 1 along its last dimension.
const Tensor& shaped_rows(const Call& call, std::string_view name,
                          std::initializer_list<DType> dtypes,
                          std::initializer_list<Dimension> shape);

/// The same for an operand that may be left out.
inline void check_if_given(const Call& call, std::string_view name,
                           std::initializer_list<DType> dtypes,
                           std::initializer_list<Dimension> shape) {
  if (call.has(name)) shaped_rows(call, name, dtypes, shape);
}

/// Whether each row of the operand starts at a multiple of 16 bytes, or it is left out.
bool has_aligned_rows(const Call& call, std::string_view name);

/// Refuses any of these operands that has a row which does not start at a multiple of 16 bytes.
void check_aligned_rows(const Call& call, std::initializer_list<std::string_view> names);

/// Refuses any of these operands that is given. `reason` follows "but" in the message.
void check_left_out(const Call& call, std::initializer_list<std::string_view> names,
                    std::string_view reason);

/// Refuses a problem whose `dtype` is neither bf16 nor f16.
void check_16_bit(std::string_view op, DType dtype);

/// The address of an operand's first element, or null if it is left out.
template <class T = void>
T* address_of(const Call& call, std::string_view name) {
  return call.has(name) ? static_cast<T*>(call.tensor(name).data()) : nullptr;
}

/// Whether the operand is given, and has this dtype.
inline bool has_dtype(const Call& call, std::string_view name, DType dtype) {
  return call.has(name) && call.tensor(name).dtype() == dtype;
}

}  // namespace tilejit
