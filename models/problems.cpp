#include "models/problems.hpp"

#include <algorithm>

#include "codegen/base/refuse.hpp"
#include "codegen/ops/gemm/problem/problem.hpp"
#include "tilejit/moe.hpp"
#include "tilejit/quantize.hpp"

namespace tilejit::model {
namespace {

std::string gated_epilogue(const Layer& layer, Activation activation) {
  constexpr std::array kFunctions = {"silu", "gelu", "gelu_tanh", "relu"};
  const std::string function = kFunctions.at(static_cast<size_t>(activation));
  return function + (layer.has_bias ? "(gate + gate_bias) * (up + up_bias)" : "(gate) * up");
}

/// The GEMM uses row scaling if either of its inputs has a scale for each row.
Scaling scaling_of(const Quantisation& format) {
  const bool only_inputs_have_rows =
      format.weights->scaling() == Scaling::tensor && !format.has_tensor_inputs;
  return only_inputs_have_rows ? Scaling::row : format.weights->scaling();
}

Gemm plain_gemm(const Model& model, const Layer& layer) {
  Gemm problem = {.n = layer.n, .k = layer.k, .dtype = model.dtype, .out_dtype = model.dtype};
  if (layer.format.weights != nullptr) {
    problem.dtype = layer.format.weights->dtype();
    problem.scaling = scaling_of(layer.format);
  }
  if (layer.routing) {
    problem.grouping = Grouping::sorted;
    problem.groups = layer.routing->experts;
  }
  return problem;
}

/// The layer's GEMM with its bias and gate fused in, or the plain GEMM if it has neither.
Gemm fused_gemm(const Model& model, const Layer& layer) {
  Gemm problem = plain_gemm(model, layer);
  const auto add_bias = [&](const char* name) {
    if (!layer.has_bias) return;
    EpilogueOperand bias = {name, EpilogueOperand::Kind::row};
    if (gemm::dtype_of(bias, problem) != model.dtype) bias.dtype = model.dtype;
    problem.operands.push_back(std::move(bias));
  };
  if (layer.gate) {
    problem.n /= 2;
    problem.epilogue = gated_epilogue(layer, *layer.gate);
    if (layer.format.is_in_blocks() && layer.next_format.is_in_blocks()) {
      problem.out_dtype = problem.dtype;
      problem.scale_fmt = layer.next_format.scale_fmt;
    }
    add_bias("gate_bias");
    add_bias("up_bias");
  } else if (layer.has_bias) {
    problem.epilogue = "acc + bias";
    add_bias("bias");
  }
  return problem;
}

/// Derives the MoE problem from the experts' first projection, which has all the sizes that it
/// needs.
std::optional<Moe> moe_of(const Model& model, const Layer& layer) {
  const bool is_plain = layer.format.weights == nullptr;
  const bool has_format =
      layer.format == layer.next_format && (is_plain || layer.format.is_in_blocks());
  if (!layer.routing || !layer.gate || !has_format) return std::nullopt;
  return Moe{.hidden = layer.k,
             .intermediate = layer.n / 2,
             .experts = layer.routing->experts,
             .top_k = layer.routing->top_k,
             .dtype = model.dtype,
             .weight_dtype = is_plain ? model.dtype : layer.format.weights->dtype(),
             .activation = gated_epilogue(layer, *layer.gate),
             .scale_fmt = layer.format.scale_fmt};
}

std::vector<Problem> problems_of(const Model& model, const Layer& layer, int64_t max_tokens) {
  std::vector<Problem> problems;
  if (layer.format.weights != nullptr && !layer.format.has_tensor_inputs)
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
  return manifest;
}

}  // namespace tilejit::model
