#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/base/format.hpp"
#include "models/activation.hpp"
#include "tilejit/manifest.hpp"
#include "tilejit/pack.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit::model {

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

  Checkpoint checkpoint = Checkpoint::fp8;  ///< Whose convention the weights' tensors follow.

  /// Packed weights are multiplied by inputs of the model's dtype.
  bool is_packed() const { return weights != nullptr && weights->is_packed(); }
  bool has_fp8_inputs() const { return weights != nullptr && !weights->is_packed(); }
  bool has_input_blocks() const { return has_fp8_inputs() && weights->has_block_scales(); }

  friend auto operator<=>(const Quantisation&, const Quantisation&) = default;
};

/// One rank's share of a linear layer: weights of [N, K], for each expert if it is routed.
struct Layer {
  std::string name;
  int64_t n = 0;
  int64_t k = 0;
  bool has_bias = false;
  std::optional<Activation> activation = std::nullopt;
  std::optional<Routing> routing = std::nullopt;
  Quantisation format{};
  Quantisation next_format{};  ///< With an activation, of the projection that reads its output.
  int64_t rows_per_token = 1;  ///< A vision tower has several patches for each token.
  bool is_extra = false;  ///< Whether the model has it only once `accelerate` merges its parts.

  friend bool operator==(const Layer&, const Layer&) = default;
};

struct Model {
  DType dtype = DType::bf16;    ///< Of activations, and of plain weights.
  std::vector<Layer> layers{};  ///< Each once for each format that some decoder block has it in.
  ModelLayout layout = ModelLayout::engine;

  /// The first projections of more sets of experts, which only ever run as a whole MoE layer.
  std::vector<Layer> moe_layers{};

  /// Kinds of layer that the model may have, in any size. Their own sizes mean nothing.
  std::vector<Layer> open_layers{};

  int64_t head_size = 0;  ///< Of a known architecture, unless its attention is latent.

  std::vector<std::string> notes{};
};

ModelLayout layout_named(std::string_view name);

/// The linear layers that one rank holds, from the text of a Hugging Face `config.json`, and of the
/// `hf_quant_config.json` beside it if there is one. It guesses no size.
Model read_model(std::string_view text, const ModelOptions& options,
                 std::optional<std::string_view> hf_quant_config = std::nullopt);

}  // namespace tilejit::model
