#include "models/tower.hpp"

#include <fmt/format.h>

namespace tilejit::model {
namespace {

constexpr int64_t kMaxMerge = 16;

/// Most checkpoints keep the tower in 16 bits, and not all of them say so. Lists name it with or
/// without `model.`.
Quantisations formats_of(const Scheme& scheme, const std::string& name, int64_t k) {
  Quantisations formats =
      scheme.excludes("visual." + name) ? Quantisations() : scheme.of("model.visual." + name);
  std::erase_if(formats, [&](const Quantisation& format) {
    return format.is_packed() && format.weights->block.rows == 1 &&
           format.weights->has_block_scales() && k % format.weights->block.columns != 0;
  });
  formats.emplace();
  return formats;
}

}  // namespace

void add_qwen3_tower(Rank& rank, const Config& tower) {
  // The defaults are Transformers'.
  const int64_t hidden = tower.integer("hidden_size", 1, kMaxWidth, 1152);
  const int64_t inner = tower.integer("intermediate_size", 1, kMaxWidth, 4304);
  const int64_t out = tower.integer("out_hidden_size", 1, kMaxWidth, 3584);
  const int64_t heads = tower.integer("num_heads", 1, kMaxCount, 16);
  const int64_t depth = tower.integer("depth", 1, kMaxCount, 27);
  const int64_t side = tower.integer("spatial_merge_size", 1, kMaxMerge, 2);
  const int64_t patches = side * side;
  // If the ranks cannot share the tower, each has all of it.
  const int64_t tp = heads % rank.tp == 0 && inner % rank.tp == 0 ? rank.tp : 1;

  const auto add = [&](const std::string& parent, const std::string& name, int64_t n, int64_t k,
                       int64_t rows) {
    rank.add({.name = "visual." + name, .n = n, .k = k, .has_bias = true, .rows_per_token = rows},
             formats_of(rank.scheme, parent + name, k));
  };
  for (int64_t i = 0; i < depth; ++i) {
    const std::string block = fmt::format("blocks.{}.", i);
    add(block, "attn.qkv", 3 * hidden / tp, hidden, patches);
    add(block, "attn.proj", hidden, hidden / tp, patches);
    add(block, "mlp.linear_fc1", inner / tp, hidden, patches);
    add(block, "mlp.linear_fc2", hidden, inner / tp, patches);
  }
  add("", "merger.linear_fc1", patches * hidden / tp, patches * hidden, 1);
  add("", "merger.linear_fc2", out, patches * hidden / tp, 1);
}

}  // namespace tilejit::model
