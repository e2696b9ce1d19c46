#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/layers.hpp"
#include "models/scheme.hpp"

namespace tilejit::model {

/// One rank's share of a dimension that tensor parallelism cuts.
struct Share {
  std::string_view what;
  int64_t size = 0;
};

/// One linear module of a checkpoint.
struct Part {
  std::string name;  ///< The last part of its full name.
  int64_t n = 0;
  std::optional<Share> share = std::nullopt;  ///< Of N or K, unless every rank has all of it.
  bool is_cut_along_k = false;
};

/// The modules with one input that an engine merges into one layer. There may be just one.
struct Projection {
  std::string name;  ///< Of the merged layer.
  std::vector<Part> parts;
  int64_t k = 0;
  bool has_bias = false;
  std::optional<Routing> routing = std::nullopt;
};

inline Projection alone(const char* name, int64_t n, int64_t k, std::optional<Share> share,
                        bool has_bias = false) {
  return {name, {{name, n, share}}, k, has_bias};
}

/// A projection whose K is cut among the ranks.
inline Projection row_parallel(const char* name, int64_t n, Share k, bool has_bias) {
  return {name, {{name, n, k, true}}, k.size, has_bias};
}

/// How a projection is stored in one decoder block.
struct Stored {
  Quantisations merged;  ///< Empty if its parts have no format in common.

  /// The formats of each part, if they differ. An engine can then only run the parts separately.
  std::vector<Quantisations> apart{};
};

/// `parent` is the full name of the module that holds the projection, such as
/// `model.layers.0.self_attn`, or of the set of experts if the projection is routed.
Stored stored_as(const Scheme& scheme, const std::string& parent, const Projection& projection);

}  // namespace tilejit::model
