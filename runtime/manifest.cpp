#include "runtime/manifest.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "codegen/base/fields.hpp"
#include "codegen/base/refuse.hpp"
#include "runtime/text_file.hpp"
#include "tilejit/manifest.hpp"

namespace tilejit {
namespace {

/// Version 2 adds notes and extras. A manifest with neither is written as version 1, for older
/// releases to read.
constexpr int kManifestVersion = 2;
constexpr size_t kMostProblems = 10000;

std::string with_a_line_for_each(const Json& entries) {
  std::string text;
  for (const Json& entry : entries) text += (text.empty() ? "\n  " : ",\n  ") + to_text(entry);
  return "[" + text + "\n]";
}

}  // namespace

ManifestFile read_manifest(std::string_view manifest) {
  const Json whole = parse_json(manifest);
  if (whole.contains("op")) return {Json::array({whole})};
  // The version is checked before the other keys, since a newer version may have different ones.
  if (whole.contains("version") && integer_of(whole["version"]).value_or(0) > kManifestVersion) {
    refuse("manifest: version is {}, but this tilejit reads up to version {}; upgrade it",
           to_text(whole["version"]), kManifestVersion);
  }
  if (whole.contains("model_type"))
    refuse("this is a model's config, not a manifest; pass it with --model");
  const Fields fields(whole, "manifest", {"version", "notes", "problems", "extras"});
  if (fields.integer("version") < 1) fields.reject("version", "1 or 2");
  if (!fields.at("problems").is_array()) fields.reject("problems", "a list");
  const Json extras = fields.list("extras");
  if (const size_t count = whole["problems"].size() + extras.size(); count > kMostProblems)
    refuse("manifest: it has {} problems, but the limit is {}", count, kMostProblems);
  const Json notes = fields.list("notes");
  if (!std::ranges::all_of(notes, [](const Json& note) { return note.is_string(); }))
    fields.reject("notes", "a list of strings");
  return {whole["problems"], notes.get<std::vector<std::string>>(), extras};
}

std::string text_of(const ManifestFile& file) {
  const bool is_plain = file.notes.empty() && file.extras.empty();
  std::string text = fmt::format(R"({{"version":{},)", is_plain ? 1 : kManifestVersion);
  if (!file.notes.empty()) text += fmt::format("\"notes\":{},\n", to_text(file.notes));
  text += R"("problems":)" + with_a_line_for_each(file.entries);
  if (!file.extras.empty()) text += R"(,"extras":)" + with_a_line_for_each(file.extras);
  return text + "}\n";
}

std::vector<Problem> all_problems_of(const Manifest& manifest) {
  std::vector<Problem> all = manifest.problems;
  all.insert(all.end(), manifest.extras.begin(), manifest.extras.end());
  return all;
}

Manifest Manifest::from_json(std::string_view text, const std::filesystem::path& folder) {
  const ManifestFile file = read_manifest(text);
  Manifest manifest = {.notes = file.notes};
  const auto read = [&](const char* key, const Json& entries, std::vector<Problem>& to) {
    const std::vector<int> lines = lines_of_items(text, key);
    for (size_t i = 0; i < entries.size(); ++i) {
      try {
        to.push_back(Problem::from_json(to_text(entries[i]), folder));
      } catch (const Error& error) {
        if (i >= lines.size()) throw;  // The text is this one problem.
        manifest.refused.push_back(
            fmt::format("line {}, problem {}: {}", lines[i], i + 1, error.what()));
      }
    }
  };
  read("problems", file.entries, manifest.problems);
  if (!file.extras.empty()) read("extras", file.extras, manifest.extras);
  return manifest;
}

Manifest Manifest::from_file(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  const std::string name = fmt::format("{:?}", path.string());
  Manifest manifest = with_context(name, [&] { return from_json(text, path.parent_path()); });
  for (std::string& message : manifest.refused) message.insert(0, name + ": ");
  return manifest;
}

std::string Manifest::json() const {
  ManifestFile file = {.notes = notes};
  for (const Problem& problem : problems) file.entries.push_back(parse_json(problem.json()));
  for (const Problem& problem : extras) file.extras.push_back(parse_json(problem.json()));
  return text_of(file);
}

}  // namespace tilejit
