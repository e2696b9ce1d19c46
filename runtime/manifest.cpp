#include "runtime/manifest.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "codegen/base/fields.hpp"
#include "codegen/base/refuse.hpp"
#include "runtime/text_file.hpp"
#include "tilejit/manifest.hpp"

namespace tilejit {
namespace {

/// Version 2 adds notes. A manifest with none is written as version 1, for older releases to read.
constexpr int kManifestVersion = 2;
constexpr size_t kMostProblems = 10000;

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
  const Fields fields(whole, "manifest", {"version", "notes", "problems"});
  if (fields.integer("version") < 1) fields.reject("version", "1 or 2");
  if (!fields.at("problems").is_array()) fields.reject("problems", "a list");
  if (whole["problems"].size() > kMostProblems) {
    refuse("manifest: it has {} problems, but the limit is {}", whole["problems"].size(),
           kMostProblems);
  }
  const Json notes = fields.list("notes");
  if (!std::ranges::all_of(notes, [](const Json& note) { return note.is_string(); }))
    fields.reject("notes", "a list of strings");
  return {whole["problems"], notes.get<std::vector<std::string>>()};
}

std::string manifest_of(const std::vector<std::string>& entries,
                        const std::vector<std::string>& notes) {
  std::string text = notes.empty() ? R"({"version":1,)"
                                   : fmt::format("{{\"version\":{},\"notes\":{},\n",
                                                 kManifestVersion, to_text(notes));
  text += R"("problems":[)";
  for (const std::string& entry : entries)
    text += (&entry == entries.data() ? "\n  " : ",\n  ") + entry;
  return text + "\n]}\n";
}

Manifest Manifest::from_json(std::string_view text, const std::filesystem::path& folder) {
  const auto [entries, notes] = read_manifest(text);
  const std::vector<int> lines = lines_of_items(text, "problems");
  Manifest manifest = {.notes = notes};
  for (size_t i = 0; i < entries.size(); ++i) {
    try {
      manifest.problems.push_back(Problem::from_json(to_text(entries[i]), folder));
    } catch (const Error& error) {
      if (i >= lines.size()) throw;  // The text is this one problem.
      manifest.refused.push_back(
          fmt::format("line {}, problem {}: {}", lines[i], i + 1, error.what()));
    }
  }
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
  std::vector<std::string> entries;
  entries.reserve(problems.size());
  for (const Problem& problem : problems) entries.push_back(problem.json());
  return manifest_of(entries, notes);
}

}  // namespace tilejit
