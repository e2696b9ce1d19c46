#include "codegen/ops/moe/operands.hpp"

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/codec.hpp"
#include "codegen/base/packing.hpp"
#include "codegen/base/shapes.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/moe/activation.hpp"
#include "codegen/ops/moe/problem.hpp"

namespace tilejit::moe {
namespace {

const Tensor& token_rows(const Moe& problem, const Call& call, std::string_view name) {
  return shaped_rows(call, name, {problem.dtype},
                     {{"T", tokens_of(problem, call)}, {"hidden", problem.hidden}});
}

void check_routing(const Moe& problem, const Call& call) {
  const Dimension tokens = {"T", tokens_of(problem, call)};
  const Dimension top_k = {"top_k", problem.top_k};
  shaped(call, "expert_ids", {DType::i32, DType::i64}, {tokens, top_k});
  shaped(call, "router_weights", {DType::f32}, {tokens, top_k});
}

void check_weights(const Moe& problem, const Call& call, const Projection& projection) {
  const auto& [name, scales, bias, n, k] = projection;
  const Dimension experts = {"experts", problem.experts};
  const Format& format = weight_format_of(problem);
  if (format.is_packed()) {
    const int64_t bytes = packed_shape(packing_of(format, problem.dtype), n.extent, k.extent).bytes;
    check_packed("moe", name, shaped(call, name, {DType::u8}, {experts, {"packed_bytes", bytes}}),
                 bytes);
  } else {
    shaped_rows(call, name, {format.dtype()}, {experts, n, k});
  }
}

/// Scales that cover whole rows may leave out the dimensions at the end whose extent is 1.
void check_scales(const Moe& problem, const Call& call, const Projection& projection) {
  const auto& [weights, name, bias, n, k] = projection;
  if (!row_format_of(problem).is_scaled()) {
    check_left_out(call, {name}, "only a weight_dtype of e4m3 has scales as operands");
    return;
  }
  const Dimension experts = {"experts", problem.experts};
  if (problem.scaling == Scaling::block) {
    const auto [rows, columns] = weight_format_of(problem).block;
    shaped(call, name, {DType::f32},
           {experts,
            {"blocks down", ceil_div(n.extent, rows)},
            {"blocks across", ceil_div(k.extent, columns)}});
    return;
  }
  const Dimension one = {"one", 1};
  const Dimension rows = problem.scaling == Scaling::row ? n : one;
  const int rank = call.tensor(name).rank();
  if (rank > 2) {
    shaped(call, name, {DType::f32}, {experts, rows, one});
  } else if (rank == 2 || problem.scaling == Scaling::row) {
    shaped(call, name, {DType::f32}, {experts, rows});
  } else {
    shaped(call, name, {DType::f32}, {experts});
  }
}

void check_bias(const Moe& problem, const Call& call, const Projection& projection) {
  if (problem.has_biases) {
    shaped(call, projection.bias, {problem.dtype}, {{"experts", problem.experts}, projection.n});
  } else {
    check_left_out(call, {projection.bias}, "has_biases is false");
  }
}

}  // namespace

int64_t tokens_of(const Moe& problem, const Call& call) {
  const Tensor& tokens = call.tensor("tokens");
  if (tokens.rank() != 2) refuse("moe: tokens has rank {}, but must be [T, hidden]", tokens.rank());
  const int64_t count = extent_at(tokens, 1);
  check_tokens(problem, {count, count});
  return count;
}

void check_operands(const Moe& problem, const Call& call) {
  call.allow_only({"tokens", "expert_ids", "router_weights", "gate", "up", "down", "out",
                   "gate_scales", "up_scales", "down_scales", "workspace", "gate_bias", "up_bias",
                   "down_bias"});
  const Tensor& tokens = token_rows(problem, call, "tokens");
  const Tensor& out = token_rows(problem, call, "out");
  check_routing(problem, call);
  if (!has_gate(problem)) {
    check_left_out(call, {"gate", "gate_scales", "gate_bias"}, "the activation does not use gate");
  }
  for (const Projection& projection : projections_of(problem)) {
    check_weights(problem, call, projection);
    check_scales(problem, call, projection);
    check_bias(problem, call, projection);
  }
  check_distinct("moe", "out", out);
  // Every token has been read before the first output is written.
  if (!coincide(out, tokens)) check_apart("moe", "out", out, "tokens", tokens);
  for (const std::string_view name :
       {"expert_ids", "router_weights", "gate", "up", "down", "gate_scales", "up_scales",
        "down_scales", "gate_bias", "up_bias", "down_bias"}) {
    if (call.has(name)) check_apart("moe", "out", out, name, call.tensor(name));
  }
}

}  // namespace tilejit::moe
