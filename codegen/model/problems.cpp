#include "codegen/model/problems.hpp"

#include <algorithm>

#include "codegen/gemm/operands.hpp"
#include "codegen/refuse.hpp"

namespace tilejit::model {
namespace {

std::string_view scales_of(Weights weights) {
  if (weights == Weights::fp8_block) return "128x128 block";
  return weights == Weights::fp8_channel ? "per-channel" : "per-tensor";
}

}  // namespace

Manifest manifest_of(const Model& model, int64_t max_tokens) {
  if (max_tokens < 1 || max_tokens > gemm::kMaxExtent) {
    refuse("max_tokens is {}, but must be from 1 to 2^30", max_tokens);
  }
  // A token goes to an expert at most once, so this bounds an expert's rows too.
  const Range m = {1, max_tokens};
  Manifest manifest;
  for (const Layer& layer : model.layers) {
    if (layer.weights != Weights::plain) {
      manifest.refused.push_back(
          fmt::format("{} (n={} k={}): its weights are FP8 with {} scales, and FP8 is not covered",
                      layer.name, layer.n, layer.k, scales_of(layer.weights)));
      continue;
    }
    Problem problem = with_context(layer.name, [&] {
      return Problem(Gemm{.n = layer.n, .k = layer.k, .dtype = model.dtype}, m);
    });
    if (std::ranges::count(manifest.problems, problem.json(), &Problem::json) == 0) {
      manifest.problems.push_back(std::move(problem));
    }
  }
  return manifest;
}

}  // namespace tilejit::model
