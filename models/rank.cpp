#include "models/rank.hpp"

#include <algorithm>

#include "codegen/base/refuse.hpp"

namespace tilejit::model {
namespace {

/// What Transformers assumes for the families whose configs need not state `num_hidden_layers`.
constexpr int64_t kDefaultBlocks = 32;

/// Two ranks cannot share the scale of a block or a group.
void check_whole_blocks(const Part& part, const Quantisations& formats, int64_t tp) {
  if (tp == 1 || !part.share) return;
  for (const Quantisation& format : formats) {
    if (format.weights == nullptr || !format.weights->has_block_scales()) continue;
    const auto [rows, columns] = format.weights->block;
    const int multiple = part.is_cut_along_k ? columns : rows;
    if (part.share->size % multiple == 0) continue;
    refuse("tp is {}, which leaves each rank {} of {}, but {} scales need a multiple of {}", tp,
           part.share->size, part.share->what,
           format.is_packed() ? format.weights->name : "FP8 block", multiple);
  }
}

}  // namespace

void add_in_formats(std::vector<Layer>& layers, Layer layer, const Quantisations& formats) {
  for (const Quantisation& format : formats) {
    layer.format = format;
    if (std::ranges::find(layers, layer) == layers.end()) layers.push_back(layer);
  }
}

int64_t Rank::split(std::string_view what, int64_t size) const {
  if (size % tp != 0) refuse("tp is {}, but must divide {}, which is {}", tp, what, size);
  return size / tp;
}

std::string Rank::block_name(int64_t index) const {
  return fmt::format("{}.{}", family.blocks, index);
}

Blocks Rank::every_block() const {
  Blocks blocks(
      scheme.is_uniform() ? 1 : config.integer("num_hidden_layers", 1, kMaxCount, kDefaultBlocks));
  for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = block_name(i);
  return blocks;
}

Blocks Rank::blocks_of(Mixer kind) const {
  const std::vector<Mixer> mixers = mixers_of(config, kMaxCount);
  Blocks blocks;
  for (int64_t i = 0; i < std::ssize(mixers); ++i) {
    if (mixers[i] == kind) blocks.push_back(block_name(i));
  }
  return blocks;
}

Layer Rank::add_parts(const std::string& prefix, const Projection& projection,
                      const Stored& stored) {
  const auto layer = [&](const std::string& name, int64_t n) {
    return Layer{prefix + name,     n, projection.k, projection.has_bias, std::nullopt,
                 projection.routing};
  };
  const bool is_apart = !stored.apart.empty() || (!is_merged && projection.parts.size() > 1);
  int64_t n = 0;
  for (size_t i = 0; i < projection.parts.size(); ++i) {
    const Part& part = projection.parts[i];
    const Quantisations& formats = stored.apart.empty() ? stored.merged : stored.apart[i];
    check_whole_blocks(part, formats, tp);
    if (is_apart) add(layer(part.name, part.n), formats);
    n += part.n;
  }
  return layer(projection.name, n);
}

void Rank::add_to(const Blocks& blocks, std::string_view parent, const Projection& projection) {
  for (const std::string& block : blocks) {
    const Stored stored = stored_as(scheme, fmt::format("{}.{}", block, parent), projection);
    Layer merged = add_parts("", projection, stored);
    Quantisations formats = stored.merged;
    // In Transformers, plain layers are merged only in attention that is like Llama's.
    const bool is_plain =
        !is_merged && projection.parts.size() > 1 && formats.erase(Quantisation{}) > 0;
    add(merged, formats);
    merged.is_extra = true;
    if (is_plain && family.is_like_llama()) add(merged, {Quantisation{}});
  }
}

}  // namespace tilejit::model
