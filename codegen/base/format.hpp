#pragma once

// How the matrices of a GEMM are stored. Code elsewhere asks a format for its bits, scales and zero
// points, and never which format it is. docs/extending.md says how to add one.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tilejit/gemm.hpp"

namespace tilejit {

/// The type of an element, a scale or a zero point. It may be narrower than any `DType`.
struct NumberType {
  std::string_view name;
  int bits = 0;
  int exponent_bits = 0;  ///< An integer has none.
  DType storage{};        ///< The dtype of a tensor of them.

  int64_t bytes_of(int64_t count) const { return (count * bits + 7) / 8; }

  friend auto operator<=>(const NumberType&, const NumberType&) = default;
};

inline constexpr NumberType kBf16 = {"bf16", 16, 8, DType::bf16};
inline constexpr NumberType kF16 = {"f16", 16, 5, DType::f16};
inline constexpr NumberType kF32 = {"f32", 32, 8, DType::f32};
inline constexpr NumberType kE4m3 = {"e4m3", 8, 4, DType::e4m3};
inline constexpr NumberType kE5m2 = {"e5m2", 8, 5, DType::e5m2};
inline constexpr NumberType kE8m0 = {"e8m0", 8, 8, DType::u8};
inline constexpr NumberType kE2m1 = {"e2m1", 4, 2, DType::u8};
inline constexpr NumberType kInt4 = {"int4", 4, 0, DType::u8};
inline constexpr NumberType kInt8 = {"int8", 8, 0, DType::u8};

/// The elements that share one scale and one zero point.
struct ScaleBlock {
  static constexpr int kWhole = 0;  ///< All the rows of the matrix, or all its columns.

  int rows = kWhole;
  int columns = kWhole;

  friend auto operator<=>(const ScaleBlock&, const ScaleBlock&) = default;
};

/// An element stands for (its value − its block's zero point) × its block's scale × the global
/// scale. A format may lack any of the last three.
struct Format {
  /// The matrices that may have the format, as flags.
  enum Use { activations = 1, weights = 2, output = 4, packed_weights = 8 };

  int uses = 0;
  NumberType element;
  std::optional<NumberType> scale = std::nullopt;
  ScaleBlock block{};
  bool has_zero_points = false;   ///< Without them, an integer's is the middle of its range.
  bool has_global_scale = false;  ///< One f32 for the whole matrix.

  /// What a problem calls a format of packed weights. Other formats go by their dtype and scaling.
  std::string_view name{};

  /// Whether all of that is in one buffer, which only `pack` writes. See packing.hpp.
  bool is_packed() const { return uses == packed_weights; }

  DType dtype() const { return element.storage; }
  bool is_scaled() const { return scale.has_value(); }

  /// Whether the scale changes along a row. Such scales cannot wait until a sum over K is finished.
  bool has_block_scales() const { return is_scaled() && block.columns != ScaleBlock::kWhole; }

  /// The tensor cores can transpose only 16-bit operands.
  bool may_be_column_major() const { return element.bits == 16; }

  /// The `scaling` by which a problem names this format. A format without scales has the default,
  /// `tensor`.
  Scaling scaling() const {
    if (has_block_scales()) return Scaling::block;
    return block.rows == ScaleBlock::kWhole ? Scaling::tensor : Scaling::row;
  }

  friend auto operator<=>(const Format&, const Format&) = default;
};

/// The row of the table for this use, dtype and scaling, or null. With no scaling it is the first
/// for the use and the dtype.
const Format* find_format(Format::Use use, DType dtype,
                          std::optional<Scaling> scaling = std::nullopt);

/// The same for a row that is known to be there.
const Format& format_of(Format::Use use, DType dtype,
                        std::optional<Scaling> scaling = std::nullopt);

/// The dtypes that have such a row, for a message: "bf16, f16, e4m3 or e5m2".
std::string dtypes_for(Format::Use use, std::optional<Scaling> scaling = std::nullopt);

/// The formats of packed weights.
std::span<const Format> packed_formats();

/// Refuses a name that none of those has. `key` is what the message calls it.
const Format& packed_format(std::string_view key, std::string_view name);

constexpr std::array<std::string_view, 3> names_of(Scaling /*any*/) {
  return {"tensor", "row", "block"};
}

constexpr std::array<std::string_view, 2> names_of(ScaleFormat /*any*/) { return {"f32", "ue8m0"}; }

}  // namespace tilejit
