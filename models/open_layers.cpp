#include "models/open_layers.hpp"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>

#include "codegen/base/refuse.hpp"
#include "models/rank.hpp"

namespace tilejit::model {
namespace {

constexpr size_t kMostSections = 64;
constexpr size_t kMostActivations = 16;

/// A size that every format can have.
constexpr int64_t kAnyWidth = 256;

constexpr std::array kActivationKeys = {"hidden_act",      "hidden_activation",
                                        "mlp_hidden_act",  "activation_function",
                                        "activation_func", "activation"};

/// What the MLPs of some sections are like.
struct Mlps {
  std::vector<Activation> activations{};
  bool states_activation = false;
  bool has_experts = false;
  bool has_biases = false;

  void add(Activation activation) {
    if (!llvm::is_contained(activations, activation)) activations.push_back(activation);
    if (activations.size() > kMostActivations)
      refuse("config: it has over {} activations, counting each limit of a clamp",
             kMostActivations);
  }
};

/// Configs have many names for the number of experts, and for how many of them a token goes to.
bool counts_experts(const Config& section, const std::string& key) {
  return key.find("experts") != std::string::npos && section.is_positive(key);
}

/// Whether it is the section of an encoder of images or sound.
bool is_tower(const Config& section) {
  return section.has("patch_size") || section.has("num_mel_bins");
}

/// Models that list a limit for each block differ on where the gate is clamped.
void read_limits(const Config& section, Mlps& mlps) {
  if (!section.is_text("hidden_act") || section.word("hidden_act") != "swigluoai") {
    for (const double limit : section.positives("swiglu_limit"))
      mlps.add({Activation::clamp_then_silu, limit});
  }
  for (const char* key : {"swiglu_limits", "expert_swiglu_limit_list"}) {
    for (const double limit : section.positives(key)) {
      mlps.add({Activation::clamp_then_silu, limit});
      mlps.add({Activation::silu_then_clamp, limit});
    }
  }
}

void read_section(const Config& section, Mlps& mlps, std::vector<std::string>& notes) {
  for (const char* key : kActivationKeys) {
    if (!section.is_text(key)) continue;
    mlps.states_activation = true;
    const std::string name = section.word(key);
    if (const auto activation = activation_named(name, section)) {
      mlps.add(*activation);
    } else {
      notes.push_back(
          fmt::format("{} is {}, which tilejit has no epilogue for, so no gated GEMM or MoE layer "
                      "is warmed with it",
                      key, quote(name)));
    }
  }
  read_limits(section, mlps);
  for (const std::string& key : section.keys()) mlps.has_experts |= counts_experts(section, key);
  mlps.has_biases |= section.is_positive("mlp_bias") || section.is_positive("use_bias");
}

/// Any linear layer may have a bias that the config does not state.
void add_dense(Model& model, const Mlps& mlps, const Quantisation& format) {
  for (const bool has_bias : {false, true}) {
    Layer layer = {"a layer", kAnyWidth, kAnyWidth, has_bias};
    add_in_formats(model.open_layers, layer, {format});
    for (const Activation& activation : mlps.activations) {
      if (!activation.is_usual()) continue;
      layer.activation = activation;
      for (const Quantisation& next : {format, Quantisation{}}) {
        layer.next_format = next;
        add_in_formats(model.open_layers, layer, {format});
      }
    }
  }
}

void add_routed(Model& model, const Mlps& mlps, const Quantisation& format) {
  for (const Activation& activation : mlps.activations) {
    Layer layer = {"experts",  kAnyWidth,     kAnyWidth, false,
                   activation, Routing{1, 1}, format,    format};
    add_in_formats(model.open_layers, layer, {format});
    // gpt-oss's experts, whose activation this is, have biases that its config does not state.
    layer.has_bias = mlps.has_biases || activation.kind == Activation::clamped_swiglu;
    add_in_formats(model.open_layers, layer, {format});
  }
}

}  // namespace

std::vector<Config> sections_of(const Config& config) {
  std::vector<Config> sections = {config};
  for (const std::string& key : config.keys()) {
    const bool is_section = key.ends_with("_config") || key == "encoder" || key == "decoder";
    if (!is_section || key == "quantization_config" || !config.is_object(key)) continue;
    llvm::append_range(sections, sections_of(config.object(key)));
    if (sections.size() > kMostSections)
      refuse("config: it has over {} sections such as text_config", kMostSections);
  }
  return sections;
}

void add_open_layers(Model& model, const std::vector<Config>& sections, Quantisations formats,
                     std::string_view subject) {
  model.notes.push_back(fmt::format(
      "tilejit has no table of the layers of {}, so it covers every size, with a few tiles for "
      "each kind of layer that the config calls for. A runtime that may not compile runs on those; "
      "for the best tiles, record a manifest",
      subject));
  Mlps language;
  Mlps towers;
  for (const Config& section : sections)
    read_section(section, is_tower(section) ? towers : language, model.notes);
  // A config may leave out its class's default, which is nearly always one of these.
  if (!language.states_activation && !std::ranges::all_of(sections, is_tower)) {
    for (const auto kind : {Activation::silu, Activation::gelu_tanh}) language.add({kind});
  }
  formats.emplace();
  for (const Quantisation& format : formats) {
    for (const Mlps& mlps : {language, towers}) {
      add_dense(model, mlps, format);
      if (mlps.has_experts) add_routed(model, mlps, format);
    }
  }
}

}  // namespace tilejit::model
