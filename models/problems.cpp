#include "models/problems.hpp"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"
#include "codegen/ops/gemm/problem/problem.hpp"
#include "codegen/ops/open.hpp"
#include "models/other_ops.hpp"
#include "tilejit/moe.hpp"
#include "tilejit/pack.hpp"
#include "tilejit/quantize.hpp"

namespace tilejit::model {
namespace {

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
  const Range m = {1, max_tokens * (layer.routing ? layer.routing->top_k : layer.rows_per_token)};
  if (model.layout == ModelLayout::engine) problems.emplace_back(plain_gemm(model, layer), m);
  problems.emplace_back(fused_gemm(model, layer), m);
  return problems;
}

std::vector<Problem> moe_problems_of(const Model& model, const Layer& layer, int64_t max_tokens) {
  const auto moe = moe_of(model, layer);
  return moe ? std::vector{Problem(*moe, {1, max_tokens})} : std::vector<Problem>();
}

std::vector<Problem> open_problems_of(const Model& model, const Layer& layer,
                                      int64_t /*max_tokens*/) {
  std::vector<Problem> problems = (layer.routing ? moe_problems_of : problems_of)(model, layer, 1);
  // GPT-2's `Conv1D` holds its weights transposed.
  if (model.layout == ModelLayout::transformers && layer.has_bias && !layer.activation &&
      layer.format.weights == nullptr) {
    Gemm transposed = fused_gemm(model, layer);
    transposed.b_major = Major::column;
    problems.emplace_back(transposed);
  }
  for (Problem& problem : problems)
    problem = Problem::from_json(to_text(without_sizes(parse_json(problem.json()))));
  return problems;
}

/// One kernel packs every format, so one layer stands for all. Transformers' routers and embeddings
/// read their own weights, which are unpacked for them.
std::vector<Problem> packing_problems_of(const Model& model) {
  for (const Layer& layer :
       llvm::concat<const Layer>(model.layers, model.moe_layers, model.open_layers)) {
    if (!layer.format.is_packed()) continue;
    const std::string format(layer.format.weights->name);
    std::vector problems = {
        Problem(Pack{layer.n, layer.k, format, model.dtype, layer.format.checkpoint})};
    if (model.layout == ModelLayout::transformers)
      problems.emplace_back(Unpack{layer.n, layer.k, format, model.dtype});
    return problems;
  }
  return {};
}

}  // namespace

Manifest manifest_of(const Model& model, int64_t max_tokens) {
  if (max_tokens < 1 || max_tokens > gemm::kMaxExtent) {
    refuse("max_tokens is {}, but must be from 1 to 2^30", max_tokens);
  }
  Manifest manifest = {.notes = model.notes};
  const auto add = [&](std::vector<Problem> problems, bool are_extra = false) {
    for (Problem& problem : problems) {
      const auto is_same = [&](const Problem& other) { return other.json() == problem.json(); };
      if (std::ranges::any_of(manifest.problems, is_same)) continue;
      std::erase_if(manifest.extras, is_same);
      (are_extra ? manifest.extras : manifest.problems).push_back(std::move(problem));
    }
  };
  const auto add_each = [&](const std::vector<Layer>& layers, auto derive) {
    for (const Layer& layer : layers)
      add(with_context(layer.name, [&] { return derive(model, layer, max_tokens); }),
          layer.is_extra);
  };
  add_each(model.layers, problems_of);
  add_each(model.moe_layers, moe_problems_of);
  add_each(model.open_layers, open_problems_of);
  add(packing_problems_of(model));
  add(other_problems_of(model), /*are_extra=*/true);
  return manifest;
}

}  // namespace tilejit::model
