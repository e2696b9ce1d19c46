#include "codegen/ops/gemm/select/catalog.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "codegen/ops/gemm/hopper/pipeline.hpp"
#include "codegen/ops/gemm/mma/pipeline.hpp"
#include "codegen/ops/gemm/packed/pipeline.hpp"

namespace tilejit::gemm {
namespace {

/// Such as "FP8". The narrowest numbers are the ones that need special hardware.
std::string narrowest_of(const Variant& variant) {
  const NumberType type = std::ranges::min(
      {variant.a.element, variant.b.element, variant.out.element}, {}, &NumberType::bits);
  return fmt::format("{}{}", type.exponent_bits > 0 ? "FP" : "INT", type.bits);
}

/// The last pipeline that takes the variant, on whichever target.
const Pipeline& most_tolerant_for(const Variant& variant) {
  for (const Pipeline* pipeline : llvm::reverse(pipelines())) {
    if (pipeline->takes(variant)) return *pipeline;
  }
  refuse("gemm: no kernel multiplies {} by {}", variant.a.element.name, variant.b.element.name);
}

Catalog lay_out_all(const Variant& variant, const Target& target) {
  if (const auto gpu = gpu_needed_for(variant, target))
    refuse("gemm: {} needs {}, but the target is {}", narrowest_of(variant), *gpu,
           target.architecture());
  Catalog kernels;
  for (const Pipeline* pipeline : pipelines()) {
    if (!pipeline->takes(variant)) continue;
    for (const Tile& tile : pipeline->tiles(variant, target))
      kernels.push_back(pipeline->lay_out(tile, variant, target));
  }
  return kernels;
}

}  // namespace

std::span<const Pipeline* const> pipelines() {
  static const std::array all = {&hopper::pipeline(), &packed::pipeline(), &mma::pipeline()};
  return all;
}

bool needs_aligned_inputs(const Variant& variant) { return variant.has_scales(); }

conform::Need::Worth worth_of_copy(const Variant& variant, bool is_weights) {
  using enum conform::Need::Worth;
  if (needs_aligned_inputs(variant)) return required;
  // A call may use only a few of the groups.
  return is_weights && variant.is_routed() ? slower : faster;
}

std::optional<std::string_view> gpu_needed_for(const Variant& variant, const Target& target) {
  for (const Pipeline* pipeline : pipelines()) {
    if (pipeline->takes(variant) && !pipeline->tiles(variant, target).empty()) return std::nullopt;
  }
  return most_tolerant_for(variant).description().gpus;
}

const Catalog& catalog(const Variant& variant, const Target& target) {
  // The map is never destroyed, since a static Runtime may be used while the process exits.
  static auto& catalogs = *new std::map<std::tuple<int, int, Variant>, Catalog>;
  static std::mutex mutex;
  // Whether there is a formula bears on the tiles, but what it computes does not. So the key keeps
  // only its first character, and all epilogues share one catalog.
  Variant key = variant;
  key.formula.resize(std::min<size_t>(key.formula.size(), 1));
  const std::scoped_lock lock(mutex);
  Catalog& kernels = catalogs[{target.sm, target.shared_bytes(), key}];
  if (kernels.empty()) kernels = lay_out_all(key, target);
  return kernels;
}

}  // namespace tilejit::gemm
