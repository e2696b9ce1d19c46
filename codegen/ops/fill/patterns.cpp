#include "codegen/ops/fill/patterns.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"

namespace tilejit::fill {
namespace {

using Wide = __uint128_t;

void set(unsigned long long (&words)[2], const Element& element) {
  std::ranges::copy(element, words);
}

double largest_real(DType dtype) {
  if (dtype == DType::e4m3) return 448;
  if (dtype == DType::e5m2) return 57344;
  if (dtype == DType::f16) return 65504;
  return dtype == DType::bf16 ? 0x1.fep127 : dtype == DType::f32 ? FLT_MAX : DBL_MAX;
}

double real_operand(const Call& call, std::string_view name, DType dtype, double fallback) {
  const auto value = std::bit_cast<double>(call.element(name, DType::f64, fallback)[0]);
  const double largest = largest_real(part_of(dtype));
  if (std::isnan(value) || std::abs(value) > largest) {
    refuse("fill: {} is {}, but must be within ±{} for {}", name, value, largest, name_of(dtype));
  }
  return value;
}

void set_reals(FillParams& params, DType dtype, double first, double second) {
  set(params.first, element_of(first, real_for(dtype), "fill", ""));
  set(params.second, element_of(second, real_for(dtype), "fill", ""));
}

void set_integer_range(FillParams& params, const Call& call, DType dtype) {
  const Wide all = dtype == DType::boolean ? 1 : ~Wide{0} >> (128 - 8 * size_of(dtype));
  // With its sign flipped, a signed integer compares as an unsigned one.
  const Wide sign = tilejit::kind_of(dtype) == NumberKind::signed_integer ? all / 2 + 1 : 0;
  const auto bound = [&](std::string_view name, Wide fallback) {
    return call.has(name) ? std::bit_cast<Wide>(call.element(name, dtype)) ^ sign : fallback;
  };
  const Wide low = bound("min", 0);
  const Wide high = bound("max", all);
  if (low > high) refuse("fill: min is over max, by {}", low - high);
  set(params.first, std::bit_cast<Element>(low ^ sign));
  set(params.second, std::bit_cast<Element>(high - low));
}

}  // namespace

DType drawn_bits(DType dtype, Kind kind) {
  if (kind == Kind::normal) return bits_of(real_for(dtype));
  const DType part = part_of(dtype);
  return !is_integer(part) && size_of(part) == 1 ? DType::u16 : bits_of(part);
}

std::array<Operand, 4> operands_of(const FillArgs& args) {
  const Operand out = {"out", args.out};
  if (const auto* uniform = std::get_if<Uniform>(&args.pattern)) {
    return {out,
            {"seed", uniform->seed},
            optional_operand("min", uniform->min),
            optional_operand("max", uniform->max)};
  }
  if (const auto* normal = std::get_if<Normal>(&args.pattern)) {
    return {out, {"seed", normal->seed}, {"mean", normal->mean}, {"stddev", normal->stddev}};
  }
  if (const auto* cyclic = std::get_if<Cyclic>(&args.pattern)) return {out, {"n", cyclic->n}};
  return {out, {"value", std::get<Constant>(args.pattern).value}};
}

FillParams checked_params(const Call& call, DType dtype, Kind kind) {
  const Tensor& out = call.tensor("out", dtype);
  check_distinct("fill", "out", out);
  FillParams params{};
  params.seed = call.element("seed", DType::u64, 0)[0];
  if (kind == Kind::constant) {
    call.allow_only({"out", "value"});
    set(params.first, call.element("value", dtype));
  } else if (kind == Kind::cyclic) {
    call.allow_only({"out", "n"});
    const int64_t n = call.integer("n");
    if (n < 1) refuse("fill: n is {}, but must be 1 or more", n);
    element_of(std::clamp<int64_t>(element_count(out), 1, n) - 1, dtype, "fill",
               "the largest element");
    params.first[0] = n;
  } else if (kind == Kind::normal) {
    call.allow_only({"out", "seed", "mean", "stddev"});
    const double stddev = real_operand(call, "stddev", dtype, 1);
    if (stddev < 0) refuse("fill: stddev is {}, but must be 0 or more", stddev);
    set_reals(params, dtype, real_operand(call, "mean", dtype, 0), stddev);
  } else if (call.allow_only({"out", "seed", "min", "max"}); is_integer(dtype)) {
    set_integer_range(params, call, dtype);
  } else {
    const double low = real_operand(call, "min", dtype, 0);
    const double high = real_operand(call, "max", dtype, 1);
    if (low > high) refuse("fill: min is over max: {} and {}", low, high);
    set_reals(params, dtype, low, high);
  }
  return params;
}

}  // namespace tilejit::fill
