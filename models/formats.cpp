#include "models/formats.hpp"

#include <array>

#include <fmt/ranges.h>

#include "codegen/base/refuse.hpp"
#include "models/methods.hpp"
#include "models/weights.hpp"

namespace tilejit::model {
namespace {

std::optional<DType> stated_dtype(const Config& config) {
  std::optional<DType> stated;
  for (const std::string_view key : {"dtype", "torch_dtype"}) {
    if (!config.has(key)) continue;
    const DType dtype = config.dtype(key);
    if (dtype != DType::bf16 && dtype != DType::f16) {
      config.reject(key,
                    "bfloat16 or float16; give the one that the model is served in with --dtype, "
                    "or the option dtype");
    }
    if (stated && dtype != *stated) config.reject(key, "the same as dtype");
    stated = dtype;
  }
  return stated;
}

/// One value of `quant_method`.
struct Method {
  std::string_view name;
  Scheme (*read)(const Config& quantisation);
};

constexpr std::array kMethods = {
    Method{"fp8", read_fp8},
    Method{"fbgemm_fp8", read_fbgemm_fp8},
    Method{"compressed-tensors", read_compressed_tensors},
    Method{"gptq", read_gptq},
    Method{"awq", read_awq},
    Method{"modelopt", read_modelopt},
    Method{"mxfp4", read_mxfp4},
};

const Method& method_of(const Config& quantisation) {
  // Older releases of ModelOpt name no method.
  const bool is_unnamed = !quantisation.has("quant_method") &&
                          (quantisation.has("quant_algo") || quantisation.is_null("quant_algo"));
  const std::string name = is_unnamed ? "modelopt" : quantisation.word("quant_method");
  std::vector<std::string_view> known;
  for (const Method& method : kMethods) {
    if (method.name == name) return method;
    known.push_back(method.name);
  }
  quantisation.reject("quant_method", fmt::format("one of {}", fmt::join(known, ", ")));
}

ScaleFormat scale_format_of(const Config& quantisation) {
  const std::string name = quantisation.word("scale_fmt", "float");
  if (name == "ue8m0") return ScaleFormat::ue8m0;
  if (name == "float" || name == "float32" || name == "fp32" || name == "f32")
    return ScaleFormat::f32;
  quantisation.reject("scale_fmt", "ue8m0 or float");
}

Quantisations packed_formats_of(const Scheme& scheme, std::string_view module) {
  Quantisations formats = scheme.formats();
  formats.erase(Quantisation{});
  if (formats.size() < 2 || module.empty()) return formats;
  formats = scheme.of(module);
  formats.erase(Quantisation{});
  return formats;
}

}  // namespace

DType read_dtype(const Config& text, const Config& root, std::optional<DType> usual) {
  if (const auto dtype = stated_dtype(text)) return *dtype;
  if (const auto dtype = stated_dtype(root)) return *dtype;
  if (usual) return *usual;
  refuse(
      "config: neither dtype nor torch_dtype is stated; give bf16 or f16 with --dtype, or the "
      "option dtype");
}

Scheme read_scheme(const Config& text, const Config& root) {
  for (const Config* config : {&text, &root}) {
    // Older releases of compressed-tensors write the second.
    for (const std::string_view key : {"quantization_config", "compression_config"}) {
      if (config->has(key)) return scheme_of(config->object(key));
    }
    if (config->has("quantization")) {
      config->reject("quantization", "absent; that kind of quantisation is not covered");
    }
  }
  return {};
}

Scheme scheme_of(const Config& quantisation) {
  if (!quantisation.has("quant_method") && quantisation.has("quantization"))
    return scheme_of(quantisation.object("quantization"));
  Scheme scheme = method_of(quantisation).read(quantisation);
  const ScaleFormat scale_fmt = scale_format_of(quantisation);
  for (Scheme::Group& group : scheme.groups) {
    if (group.format.has_fp8_inputs()) group.format.scale_fmt = scale_fmt;
  }
  scheme.exclude(quantisation, "ignore", ListRule::classes);
  scheme.exclude(quantisation, "ignored_layers", ListRule::names);
  scheme.exclude(quantisation, "modules_to_not_convert", ListRule::ends_or_regexes);
  return scheme;
}

void make_weight_only(Scheme& scheme) {
  for (Scheme::Group& group : scheme.groups) {
    if (group.format.has_fp8_inputs()) group.format = {packed_like(group.format.weights)};
  }
}

Quantisation read_packed_format(std::string_view json, std::string_view module) {
  Scheme scheme = scheme_of(Config::parse(json, "quantization_config"));
  make_weight_only(scheme);
  const Quantisations formats = packed_formats_of(scheme, module);
  if (formats.size() == 1) return *formats.begin();
  const std::string subject = module.empty() ? "its modules" : quote(module);
  if (formats.empty()) refuse("quantization_config leaves {} unquantised", subject);
  std::vector<std::string_view> names;
  for (const Quantisation& format : formats) names.push_back(format.weights->name);
  refuse("quantization_config gives {} the formats {}; {}", subject, fmt::join(names, " and "),
         module.empty() ? "give the layer's full name as module"
                        : "leave out the groups or rules that do not apply to it");
}

}  // namespace tilejit::model
