#include "codegen/base/dtype.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include <llvm/ADT/StringRef.h>

#include "codegen/base/refuse.hpp"
#include "templates/number/narrow_float.cuh"

namespace tilejit {
namespace {

using enum NumberKind;
__extension__ using Wide = unsigned __int128;

struct DTypeFacts {
  std::string_view name;
  int size;
  NumberKind kind;
  std::string_view builtin_name;
  std::array<std::string_view, 3> other_names;
};

// In the order of the enum.
constexpr std::array kDTypes = {
    DTypeFacts{"bf16", 2, real, "", {"bfloat16"}},
    DTypeFacts{"f16", 2, real, "", {"float16", "fp16", "half"}},
    DTypeFacts{"f32", 4, real, "float", {"float32", "fp32", "float"}},
    DTypeFacts{"f64", 8, real, "double", {"float64", "fp64", "double"}},
    DTypeFacts{"e4m3", 1, real, "", {"float8_e4m3fn", "fp8_e4m3", "fp8"}},
    DTypeFacts{"e5m2", 1, real, "", {"float8_e5m2", "fp8_e5m2"}},
    DTypeFacts{"i8", 1, signed_integer, "signed char", {"int8"}},
    DTypeFacts{"i16", 2, signed_integer, "short", {"int16"}},
    DTypeFacts{"i32", 4, signed_integer, "int", {"int32", "int"}},
    DTypeFacts{"i64", 8, signed_integer, "long long", {"int64", "long"}},
    DTypeFacts{"i128", 16, signed_integer, "__int128", {"int128"}},
    DTypeFacts{"u8", 1, unsigned_integer, "unsigned char", {"uint8"}},
    DTypeFacts{"u16", 2, unsigned_integer, "unsigned short", {"uint16"}},
    DTypeFacts{"u32", 4, unsigned_integer, "unsigned", {"uint32"}},
    DTypeFacts{"u64", 8, unsigned_integer, "unsigned long long", {"uint64"}},
    DTypeFacts{"u128", 16, unsigned_integer, "unsigned __int128", {"uint128"}},
    DTypeFacts{"bool", 1, unsigned_integer, "bool", {"boolean"}},
    DTypeFacts{"char", 1, signed_integer, "char", {"character"}},
    DTypeFacts{"complex_bf16", 4, complex, "", {}},
    DTypeFacts{"complex_f16", 4, complex, "", {"complex32"}},
    DTypeFacts{"complex_f32", 8, complex, "", {"complex64"}},
    DTypeFacts{"complex_f64", 16, complex, "", {"complex128"}},
};

const DTypeFacts& facts_of(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  if (index >= kDTypes.size()) refuse("{} is not a DType", static_cast<int>(dtype));
  return kDTypes[index];
}

uint64_t real_bits(double value, DType dtype) {
  if (dtype == DType::f64) return std::bit_cast<uint64_t>(value);
  if (dtype == DType::f32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const auto encode = dtype == DType::bf16   ? Bf16Format::encode
                      : dtype == DType::f16  ? F16Format::encode
                      : dtype == DType::e4m3 ? E4m3Format::encode
                                             : E5m2Format::encode;
  return encode(std::bit_cast<uint64_t>(value));
}

/// As a sign and a magnitude, if it is a whole number of at most 128 bits.
std::optional<std::pair<bool, Wide>> whole_number(const Scalar& scalar) {
  if (const auto* integer = scalar.integer()) {
    return {{integer->is_negative, Wide{integer->high} << 64 | integer->low}};
  }
  const auto [value, imaginary] = *scalar.complex();
  if (imaginary != 0 || value != std::trunc(value) || std::abs(value) >= 0x1p128)
    return std::nullopt;
  return {{value < 0, static_cast<Wide>(std::abs(value))}};
}

Scalar::Complex complex_number(const Scalar& scalar) {
  if (const auto* number = scalar.complex()) return *number;
  const auto [is_negative, high, low] = *scalar.integer();
  const auto magnitude = static_cast<double>(Wide{high} << 64 | low);
  return {is_negative ? -magnitude : magnitude};
}

}  // namespace

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }

int size_of(DType dtype) { return facts_of(dtype).size; }

NumberKind kind_of(DType dtype) { return facts_of(dtype).kind; }

std::string_view builtin_name_of(DType dtype) { return facts_of(dtype).builtin_name; }

DType part_of(DType dtype) {
  static_assert(DType::bf16 == DType{0});
  return kind_of(dtype) == complex ? DType{int(dtype) - int(DType::complex_bf16)} : dtype;
}

DType bits_of(DType dtype) {
  return DType{int(DType::u8) + std::countr_zero(static_cast<unsigned>(size_of(dtype)))};
}

DType parse_dtype(std::string_view name) {
  const std::string lower = llvm::StringRef(name.data(), name.size()).trim().lower();
  const std::string wanted = lower.substr(lower.starts_with("torch.") ? 6 : 0);
  std::string known;
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    const DTypeFacts& facts = kDTypes[i];
    const bool is_other_name = !wanted.empty() && std::ranges::count(facts.other_names, wanted) > 0;
    if (wanted == facts.name || is_other_name) return static_cast<DType>(i);
    known += fmt::format("{}{}", i > 0 ? ", " : "", facts.name);
  }
  refuse("{} is not a dtype; the dtypes are {}", quote(name), known);
}

Element element_of(const Scalar& scalar, DType dtype, std::string_view op, std::string_view name) {
  const int bits = dtype == DType::boolean ? 1 : 8 * size_of(dtype);
  const auto [value, imaginary] = complex_number(scalar);
  if (kind_of(dtype) == complex) {
    const DType part = part_of(dtype);
    return std::bit_cast<Element>(Wide{real_bits(imaginary, part)} << bits / 2 |
                                  real_bits(value, part));
  }
  if (imaginary != 0)
    refuse("{}: {} is complex, but must be real for {}", op, name, name_of(dtype));
  if (kind_of(dtype) == real) return {real_bits(value, dtype), 0};

  const bool is_signed = kind_of(dtype) == signed_integer;
  const Wide all = ~Wide{0} >> (128 - bits);
  const Wide largest = is_signed ? all >> 1 : all;
  const Wide most_negative = is_signed ? largest + 1 : 0;
  const auto whole = whole_number(scalar);
  if (!whole || whole->second > (whole->first ? most_negative : largest)) {
    refuse(
        "{}: {} is {}, but must be a whole number from {}{} to {} for {}", op, name,
        whole ? fmt::format("{}{}", whole->first ? "-" : "", whole->second) : fmt::to_string(value),
        is_signed ? "-" : "", most_negative, largest, name_of(dtype));
  }
  return std::bit_cast<Element>((whole->first ? -whole->second : whole->second) & all);
}

}  // namespace tilejit
