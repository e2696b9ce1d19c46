#pragma once

// How each kind of checkpoint stores the tensors of a layer.

#include <array>
#include <string_view>

#include "codegen/base/format.hpp"
#include "tilejit/pack.hpp"

namespace tilejit {

constexpr std::array<std::string_view, 7> names_of(Checkpoint /*any*/) {
  return {"gptq", "gptq_v2", "awq", "compressed-tensors", "modelopt", "gpt-oss", "fp8"};
}

namespace pack {

/// A matrix that has a field for each row of the weights and each column, or group of columns.
struct StoredMatrix {
  /// The direction in which an element holds several fields, with the first in its low bits.
  enum Along { rows, columns };

  DType dtype = DType::u8;
  Along along = columns;
  bool is_transposed = false;  ///< The columns are its first dimension.
  bool is_interleaved = false;
  unsigned bias = 0;  ///< What adding to each field makes it an unsigned code.
};

struct Convention {
  Checkpoint checkpoint;
  NumberType element;
  StoredMatrix codes;
  std::optional<StoredMatrix> zero_points = std::nullopt;

  /// Whether the codes have a dimension for the groups, and one for the bytes of a group.
  bool codes_are_grouped = false;
  bool global_scales_divide = false;

  bool scales_are_transposed() const { return codes.is_transposed; }
};

/// Refuses a format that such a checkpoint cannot hold.
const Convention& convention_of(Checkpoint checkpoint, const Format& format);

}  // namespace pack
}  // namespace tilejit
