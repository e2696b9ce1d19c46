#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "models/config.hpp"
#include "models/family.hpp"
#include "models/mixers.hpp"
#include "models/projection.hpp"

namespace tilejit::model {

// Far past any published model, and low enough that every N and K suits a GEMM.
inline constexpr int64_t kMaxWidth = 1 << 20;
inline constexpr int64_t kMaxCount = 1 << 12;

/// The full names of some decoder blocks.
using Blocks = std::vector<std::string>;

/// Adds the layer in each of these formats that it is not yet in.
void add_in_formats(std::vector<Layer>& layers, Layer layer, const Quantisations& formats);

/// Collects the layers of one rank.
struct Rank {
  const Config& config;  ///< The language model's section.
  const Family& family;
  const Scheme& scheme;
  int64_t tp;
  bool is_merged;
  int64_t hidden = width("hidden_size");
  std::vector<Layer> layers{};
  std::vector<Layer> moe_layers{};  ///< As in `Model`.
  int64_t head_size = 0;
  std::vector<std::string> notes{};

  int64_t width(std::string_view key) const { return config.integer(key, 1, kMaxWidth); }
  int64_t count(std::string_view key) const { return config.integer(key, 1, kMaxCount); }

  /// Refuses a size that the ranks cannot share equally.
  int64_t split(std::string_view what, int64_t size) const;
  Share share_of(std::string_view what, int64_t size) const { return {what, split(what, size)}; }

  std::string block_name(int64_t index) const;

  /// If all the blocks have the same formats, the first stands for them.
  Blocks every_block() const;
  Blocks blocks_of(Mixer kind) const;

  void add(const Layer& layer, const Quantisations& formats) {
    add_in_formats(layers, layer, formats);
  }

  /// Adds the parts of a projection that are run separately, and returns its merged layer.
  Layer add_parts(const std::string& prefix, const Projection& projection, const Stored& stored);

  /// `parent` is the module of each block that holds the projection.
  void add_to(const Blocks& blocks, std::string_view parent, const Projection& projection);
};

}  // namespace tilejit::model
