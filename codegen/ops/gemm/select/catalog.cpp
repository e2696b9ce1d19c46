#include "codegen/ops/gemm/select/catalog.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include <fmt/ranges.h>

#include "codegen/ops/gemm/hopper/pipeline.hpp"
#include "codegen/ops/gemm/mma/pipeline.hpp"

namespace tilejit::gemm {
namespace {

[[noreturn]] void refuse_variant(const Variant& variant, std::string_view where) {
  std::vector<std::string_view> reasons;
  for (const Pipeline* pipeline : pipelines()) reasons.push_back(pipeline->description().needs);
  refuse("gemm: no kernel multiplies {} by {} to {} on {}: {}", variant.a.element.name,
         variant.b.element.name, variant.out.element.name, where, fmt::join(reasons, "; "));
}

Catalog lay_out_all(const Variant& variant, const Target& target) {
  Catalog kernels;
  for (const Pipeline* pipeline : pipelines()) {
    if (!pipeline->takes(variant)) continue;
    for (const Tile& tile : pipeline->tiles(variant, target))
      kernels.push_back(pipeline->lay_out(tile, variant, target));
  }
  if (kernels.empty()) refuse_variant(variant, target.architecture());
  return kernels;
}

}  // namespace

std::span<const Pipeline* const> pipelines() {
  static const std::array all = {&hopper::pipeline(), &mma::pipeline()};
  return all;
}

const Pipeline& most_tolerant_for(const Variant& variant) {
  for (const Pipeline* pipeline : llvm::reverse(pipelines())) {
    if (pipeline->takes(variant)) return *pipeline;
  }
  refuse_variant(variant, "any GPU");
}

const Catalog& catalog(const Variant& variant, const Target& target) {
  // The map is never destroyed, since a static Runtime may be used while the process exits.
  static auto& catalogs = *new std::map<std::pair<int, Variant>, Catalog>;
  static std::mutex mutex;
  // Whether there is a formula bears on the tiles, but what it computes does not. So the key keeps
  // only its first character, and all epilogues share one catalog.
  Variant key = variant;
  key.formula.resize(std::min<size_t>(key.formula.size(), 1));
  const std::scoped_lock lock(mutex);
  Catalog& kernels = catalogs[{target.sm, key}];
  if (kernels.empty()) kernels = lay_out_all(key, target);
  return kernels;
}

}  // namespace tilejit::gemm
