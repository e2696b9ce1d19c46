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
  return with_context(fmt::format("{:?}", file.string()), [&] {
    const model::Model model = model::read_model(text, options.tp, options.layout);
    // A checkpoint with an hf_quant_config.json is quantised even if its config.json does not say
    // so.
    if (file.filename() == "config.json" &&
        std::filesystem::exists(file.parent_path() / "hf_quant_config.json", error)) {
      refuse("hf_quant_config.json lies beside it, and ModelOpt quantisation is not covered");
    }
    return model::manifest_of(model, options.max_tokens);
  });
}

}  // namespace tilejit
