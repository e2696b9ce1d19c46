#include "cli/problems.hpp"

#include "codegen/base/refuse.hpp"
#include "models/layers.hpp"

namespace tilejit::cli {

Manifest manifest_of(const Arguments& arguments) {
  if (!arguments.model.empty()) {
    ModelOptions serving = arguments.serving;
    serving.layout = model::layout_named(arguments.layout);
    if (arguments.model_dtype) serving.dtype = parse_dtype(*arguments.model_dtype);
    return Manifest::from_model(arguments.model, serving);
  }
  if (arguments.words.empty()) throw WrongCall("give a problem, a manifest or --model");
  const std::string& first = arguments.words.front();
  if (arguments.words.size() == 1) {
    if (first.starts_with('{')) return Manifest::from_json(first);
    std::error_code ignored;
    if (first.find_first_of("./") != std::string::npos ||
        std::filesystem::is_regular_file(first, ignored)) {
      return Manifest::from_file(first);
    }
  }
  return {{Problem::from_words(arguments.words)}};
}

Problem problem_of(const Arguments& arguments) {
  const Manifest stated = manifest_of(arguments);
  if (!stated.refused.empty()) refuse("{}", stated.refused.front());
  if (stated.problems.size() != 1)
    refuse("the manifest has {} problems, but this command takes one", stated.problems.size());
  return stated.problems.front();
}

}  // namespace tilejit::cli
