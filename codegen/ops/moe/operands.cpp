#include "codegen/ops/moe/operands.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/codec.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/epilogue/formula.hpp"
#include "codegen/ops/gemm/problem/problem.hpp"

namespace tilejit::moe {
namespace {

constexpr int64_t kMostWidth = 1 << 20;
constexpr int64_t kMostExperts = 1 << 16;

const Tensor& shaped(const Call& call, std::string_view name, DType dtype, std::string_view letters,
                     std::initializer_list<int64_t> extents) {
  const Tensor& tensor = call.tensor(name, dtype);
  if (!std::ranges::equal(tensor.extents(), extents)) {
    refuse("moe: {} is [{}], but must be {} = [{}]", name, fmt::join(tensor.extents(), ", "),
           letters, fmt::join(extents, ", "));
  }
  return tensor;
}

void check_row_major(std::string_view name, const Tensor& tensor) {
  if (!has_major(tensor, Major::row)) {
    refuse("moe: {} is {}, but must have a stride of 1 along each row", name, describe(tensor));
  }
}

const Tensor& token_rows(const Moe& problem, const Call& call, std::string_view name) {
  const Tensor& tensor =
      shaped(call, name, problem.dtype, "[T, hidden]", {tokens_of(problem, call), problem.hidden});
  check_row_major(name, tensor);
  return tensor;
}

void check_routing(const Moe& problem, const Call& call) {
  const std::initializer_list<int64_t> extents = {tokens_of(problem, call), problem.top_k};
  const DType dtype = call.tensor("expert_ids").dtype();
  if (dtype != DType::i32 && dtype != DType::i64)
    refuse("moe: expert_ids is {}, but must be i32 or i64", name_of(dtype));
  shaped(call, "expert_ids", dtype, "[T, top_k]", extents);
  shaped(call, "router_weights", DType::f32, "[T, top_k]", extents);
}

void check_weights(const Moe& problem, const Call& call) {
  const auto check = [&](std::string_view name, std::string_view scales, std::string_view letters,
                         int64_t n, int64_t k) {
    check_row_major(name,
                    shaped(call, name, weight_dtype_of(problem), letters, {problem.experts, n, k}));
    if (const Format& format = weight_format_of(problem); format.scale) {
      const auto [rows, columns] = format.block;
      shaped(call, scales, format.scale->storage, "one for each block of each expert",
             {problem.experts, ceil_div(n, rows), ceil_div(k, columns)});
    } else if (call.has(scales)) {
      refuse("moe: {} is given, but only a weight_dtype of e4m3 has scales", scales);
    }
  };
  constexpr std::string_view kWidening = "[experts, intermediate, hidden]";
  check("gate", "gate_scales", kWidening, problem.intermediate, problem.hidden);
  check("up", "up_scales", kWidening, problem.intermediate, problem.hidden);
  check("down", "down_scales", "[experts, hidden, intermediate]", problem.hidden,
        problem.intermediate);
}

}  // namespace

const Format& weight_format_of(const Moe& problem) {
  const DType dtype = weight_dtype_of(problem);
  return format_of(Format::weights, dtype,
                   dtype == problem.dtype ? Scaling::tensor : Scaling::block);
}

const Format& row_format_of(const Moe& problem) {
  const Format& weights = weight_format_of(problem);
  return format_of(Format::activations, weights.dtype(), weights.scaling());
}

int64_t most_tokens(const Moe& problem) { return gemm::kMaxExtent / problem.top_k; }

void check_problem(const Moe& problem) {
  const auto check = [](std::string_view name, int64_t value, int64_t most) {
    if (value < 1 || value > most) refuse("moe: {} is {}, but must be 1 to {}", name, value, most);
  };
  check("hidden", problem.hidden, kMostWidth);
  check("intermediate", problem.intermediate, kMostWidth);
  check("experts", problem.experts, kMostExperts);
  check("top_k", problem.top_k, kMostExperts);
  if (problem.dtype != DType::bf16 && problem.dtype != DType::f16) {
    refuse("moe: dtype, that of tokens and out, is {}, but must be bf16 or f16",
           name_of(problem.dtype));
  }
  if (weight_dtype_of(problem) != problem.dtype &&
      find_format(Format::weights, weight_dtype_of(problem), Scaling::block) == nullptr) {
    refuse("moe: weight_dtype is {}, but must be {} like the tokens, or {}",
           name_of(weight_dtype_of(problem)), name_of(problem.dtype),
           dtypes_for(Format::weights, Scaling::block));
  }
  if (problem.scale_fmt != ScaleFormat::f32 && !row_format_of(problem).is_scaled()) {
    refuse("moe: scale_fmt is {}, but a weight_dtype of {} has no scales",
           name_of(problem.scale_fmt), name_of(weight_dtype_of(problem)));
  }
  const gemm::Formula formula =
      with_context("moe: activation", [&] { return gemm::parse_formula(problem.activation, {}); });
  if (!formula.is_gated()) {
    refuse("moe: activation is {}, but must be gated, as {} is", quote(problem.activation),
           quote(Moe().activation));
  }
}

void check_tokens(const Moe& problem, Range tokens) {
  for (const int64_t count : {tokens.first, tokens.last}) {
    if (count < 0 || count > most_tokens(problem)) {
      refuse("moe: there are {} tokens, but must be 0 to 2^30 / top_k, which is {}", count,
             most_tokens(problem));
    }
  }
  if (tokens.first > tokens.last)
    refuse("moe: tokens is {}..{}, but a range must ascend", tokens.first, tokens.last);
}

int64_t tokens_of(const Moe& problem, const Call& call) {
  const Tensor& tokens = call.tensor("tokens");
  if (tokens.rank() != 2) refuse("moe: tokens has rank {}, but must be [T, hidden]", tokens.rank());
  const int64_t count = extent_at(tokens, 1);
  check_tokens(problem, {count, count});
  return count;
}

void check_operands(const Moe& problem, const Call& call) {
  call.allow_only({"tokens", "expert_ids", "router_weights", "gate", "up", "down", "out",
                   "gate_scales", "up_scales", "down_scales", "workspace"});
  const Tensor& tokens = token_rows(problem, call, "tokens");
  const Tensor& out = token_rows(problem, call, "out");
  check_routing(problem, call);
  check_weights(problem, call);
  check_distinct("moe", "out", out);
  // Every token has been read before the first output is written.
  if (!coincide(out, tokens)) check_apart("moe", "out", out, "tokens", tokens);
  for (const std::string_view name : {"expert_ids", "router_weights", "gate", "up", "down",
                                      "gate_scales", "up_scales", "down_scales"}) {
    if (call.has(name)) check_apart("moe", "out", out, name, call.tensor(name));
  }
}

}  // namespace tilejit::moe
