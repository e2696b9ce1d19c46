#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/base/format.hpp"
#include "tilejit/manifest.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit::model {

enum class Activation { silu, gelu, gelu_tanh, relu };

struct Routing {
  int64_t experts = 0;
  int64_t top_k = 0;

  friend bool operator==(const Routing&, const Routing&) = default;
};

/// How a layer's weights and its input are quantised. By default, neither is.
struct Quantisation {
  const Format* weights = nullptr;  ///< Null if the weights have the model's dtype.

  /// Whether the input has one scale, such as a static one from the checkpoint. Otherwise each
  /// token has its own, or one for each block if the weights are in blocks.
  bool has_tensor_inputs = false;

  ScaleFormat scale_fmt = ScaleFormat::f32;  ///< Of the input's scales.

  bool is_in_blocks() const { return weights != nullptr && weights->has_block_scales(); }

  friend auto operator<=>(const Quantisation&, const Quantisation&) = default;
};

/// One rank's share of a linear layer: weights of [N, K], for each expert if it is routed.
struct Layer {
  std::string name;
  int64_t n = 0;
  int64_t k = 0;
  bool has_bias = false;
  std::optional<Activation> gate = std::nullopt;  ///< If set, N is the gate's rows and then up's.
  std::optional<Routing> routing = std::nullopt;
  Quantisation format{};
  Quantisation next_format{};  ///< If it is gated, of the down projection that reads its output.

  friend bool operator==(const Layer&, const Layer&) = default;
};

struct Model {
  DType dtype = DType::bf16;    ///< Of activations, and of plain weights.
  std::vector<Layer> layers{};  ///< Each once for each format that some decoder block has it in.
  ModelLayout layout = ModelLayout::engine;
};

ModelLayout layout_named(std::string_view name);

/// The linear layers that one of `tp` ranks holds, from the text of a Hugging Face `config.json`.
/// Refuses whatever it would have to guess.
Model read_model(std::string_view text, int tp, ModelLayout layout = ModelLayout::engine);

}  // namespace tilejit::model
