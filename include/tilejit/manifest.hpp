#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilejit/export.h"
#include "tilejit/problem.hpp"

namespace tilejit {

/// How a model's layers are laid out.
enum class ModelLayout {
  engine,        ///< Merged, as serving engines have them.
  transformers,  ///< As `tilejit.torch.accelerate` calls them.
};

/// How a model is served.
struct ModelOptions {
  int tp = 1;                 ///< The number of tensor-parallel ranks.
  int64_t max_tokens = 8192;  ///< The largest M.
  ModelLayout layout = ModelLayout::engine;

  /// Whether FP8 weights are packed and multiplied by 16-bit inputs, as narrower ones always are.
  bool weight_only = false;

  /// bf16 or f16, in place of the config's. It is needed if that states none, or float32.
  std::optional<DType> dtype = std::nullopt;
};

/// Problems to warm or preload.
struct TILEJIT_API Manifest {
  std::vector<Problem> problems{};

  /// What was stated but is not among them, each with its place and the reason.
  std::vector<std::string> refused{};

  /// For people to read, such as that a model's sizes are not known and every size is covered.
  std::vector<std::string> notes{};

  /// These are warmed, preloaded and tuned too. A model's are what the integrations call besides
  /// its layers: norms, rope, attention, routing, and projections that only they merge.
  std::vector<Problem> extras{};

  /// From `{"version":1,"problems":[...]}`, or from one problem alone. Throws if the whole cannot
  /// be read. Relative paths in it are taken from its own folder, or from `folder`.
  static Manifest from_file(const std::filesystem::path& path);
  static Manifest from_json(std::string_view text, const std::filesystem::path& folder = {});

  /// The layers of a Hugging Face model, from its `config.json` or the folder that holds it.
  static Manifest from_model(const std::filesystem::path& path, const ModelOptions& options = {});

  /// The form that `from_json` reads, with a line for each problem.
  std::string json() const;
};

}  // namespace tilejit
