#include "codegen/base/refuse.hpp"
#include "models/layers.hpp"
#include "models/problems.hpp"
#include "runtime/text_file.hpp"
#include "tilejit/manifest.hpp"

namespace tilejit {

Manifest Manifest::from_model(const std::filesystem::path& path, const ModelOptions& options) {
  std::error_code error;
  const std::filesystem::path file =
      std::filesystem::is_directory(path, error) ? path / "config.json" : path;
  const std::string text = read_text_file(file);
  const std::filesystem::path beside = file.parent_path() / "hf_quant_config.json";
  std::optional<std::string> hf_quant_config;
  if (file.filename() == "config.json" && std::filesystem::exists(beside, error))
    hf_quant_config = read_text_file(beside);
  return with_context(fmt::format("{:?}", file.string()), [&] {
    const model::Model model = model::read_model(text, options, hf_quant_config);
    return model::manifest_of(model, options.max_tokens);
  });
}

}  // namespace tilejit
