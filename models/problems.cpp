#include "models/problems.hpp"

#include <algorithm>

#include "codegen/base/refuse.hpp"
#include "codegen/ops/gemm/problem/problem.hpp"
#include "tilejit/moe.hpp"
#include "tilejit/pack.hpp"
#include "tilejit/quantize.hpp"

namespace tilejit::model {
namespace {

/// The activation of two expressions, each of which is a name or is in brackets.
std::string expression_of(Activation activation, std::string_view gate, std::string_view up) {
  const auto bare = [](std::string_view sum) {
    return sum.starts_with('(') ? sum.substr(1, sum.size() - 2) : sum;
  };
  if (activation.kind == Activation::squared_relu)
    return fmt::format("relu({0}) * relu({0})", bare(up));
  if (activation.kind == Activation::clamped_swiglu) {
    return fmt::format(
        "(clamp({1}, -{2}, {2}) + 1) * min({0}, {2}) * sigmoid(1.702 * min({0}, {2}))", bare(gate),
        bare(up), activation.limit);
  }
  constexpr std::array kFunctions = {"silu", "gelu", "gelu_tanh", "relu"};
  return fmt::format("{}({}) * {}", kFunctions.at(activation.kind), bare(gate), up);
}

/// The GEMM uses row scaling if either of its inputs has a scale for each row.
Scaling scaling_of(const Quantisation& format) {
  const bool only_inputs_have_rows =
      format.weights->scaling() == Scaling::tensor && !format.has_tensor_inputs;
  return only_inputs_have_rows ? Scaling::row : format.weights->scaling();
}

Gemm plain_gemm(const Model& model, const Layer& layer) {
  Gemm problem = {.n = layer.n, .k = layer.k, .dtype = model.dtype, .out_dtype = model.dtype};
  if (layer.format.is_packed()) problem.b_format = layer.format.weights->name;
  if (layer.format.has_fp8_inputs()) {
    problem.dtype = layer.format.weights->dtype();
    problem.scaling = scaling_of(layer.format);
  }
  if (layer.routing) {
    problem.grouping = Grouping::sorted;
    problem.groups = layer.routing->experts;
  }
  return problem;
}

/// The layer's GEMM with its bias and activation fused in, or the plain GEMM if it has neither.
Gemm fused_gemm(const Model& model, const Layer& layer) {
  Gemm problem = plain_gemm(model, layer);
  const auto add_bias = [&](const char* name) {
    if (!layer.has_bias) return;
    EpilogueOperand bias = {name, EpilogueOperand::Kind::row};
    if (gemm::dtype_of(bias, problem) != model.dtype) bias.dtype = model.dtype;
    problem.operands.push_back(std::move(bias));
  };
  if (!layer.activation) {
    if (layer.has_bias) problem.epilogue = "acc + bias";
    add_bias("bias");
    return problem;
  }
  if (layer.format.has_input_blocks() && layer.next_format.has_input_blocks()) {
    problem.out_dtype = problem.dtype;
    problem.scale_fmt = layer.next_format.scale_fmt;
  }
  if (layer.activation->is_gated()) {
    problem.n /= 2;
    problem.epilogue =
        layer.has_bias ? expression_of(*layer.activation, "(gate + gate_bias)", "(up + up_bias)")
                       : expression_of(*layer.activation, "gate", "up");
    add_bias("gate_bias");
    add_bias("up_bias");
  } else {
    problem.epilogue =
        expression_of(*layer.activation, "", layer.has_bias ? "(acc + bias)" : "acc");
    add_bias("bias");
  }
  return problem;
}

/// Derives the MoE problem from the experts' first projection, which has all the sizes that it
/// needs.
std::optional<Moe> moe_of(const Model& model, const Layer& layer) {
  if (!layer.routing || !layer.activation || layer.format != layer.next_format) return std::nullopt;
  Moe problem = {.hidden = layer.k,
                 .intermediate = layer.activation->is_gated() ? layer.n / 2 : layer.n,
                 .experts = layer.routing->experts,
                 .top_k = layer.routing->top_k,
                 .dtype = model.dtype,
                 .weight_dtype = model.dtype,
                 .activation = expression_of(*layer.activation, "gate", "up"),
                 .has_biases = layer.has_bias};
  if (layer.format.is_packed()) problem.weight_format = layer.format.weights->name;
  if (layer.format.has_fp8_inputs()) {
    problem.weight_dtype = layer.format.weights->dtype();
    problem.scale_fmt = layer.format.scale_fmt;
    problem.scaling = layer.format.weights->scaling();
  }
  return problem;
}

std::vector<Problem> problems_of(const Model& model, const Layer& layer, int64_t max_tokens) {
  std::vector<Problem> problems;
  if (layer.format.has_fp8_inputs() && !layer.format.has_tensor_inputs)
    problems.emplace_back(Quantize{model.dtype, scaling_of(layer.format), layer.format.scale_fmt});
  if (const auto moe = moe_of(model, layer)) problems.emplace_back(*moe, Range{1, max_tokens});
  const Range m = {1, max_tokens * (layer.routing ? layer.routing->top_k : 1)};
  if (model.layout == ModelLayout::engine) problems.emplace_back(plain_gemm(model, layer), m);
  problems.emplace_back(fused_gemm(model, layer), m);
  return problems;
}

}  // namespace

Manifest manifest_of(const Model& model, int64_t max_tokens) {
  if (max_tokens < 1 || max_tokens > gemm::kMaxExtent) {
    refuse("max_tokens is {}, but must be from 1 to 2^30", max_tokens);
  }
  Manifest manifest;
  for (const Layer& layer : model.layers) {
    for (Problem& problem :
         with_context(layer.name, [&] { return problems_of(model, layer, max_tokens); })) {
      if (std::ranges::count(manifest.problems, problem.json(), &Problem::json) == 0)
        manifest.problems.push_back(std::move(problem));
    }
  }
  // One kernel packs every format, so one layer stands for all.
  const auto packed = std::ranges::find_if(model.layers, &Quantisation::is_packed, &Layer::format);
  if (packed != model.layers.end()) {
    manifest.problems.emplace_back(Pack{packed->n, packed->k,
                                        std::string(packed->format.weights->name), model.dtype,
                                        packed->format.checkpoint});
  }
  return manifest;
}

}  // namespace tilejit::model
