#include "runtime/tune/records.hpp"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "cache/entry.hpp"
#include "cache/files.hpp"
#include "cache/user_file.hpp"
#include "codegen/base/fields.hpp"
#include "codegen/base/refuse.hpp"
#include "runtime/text_file.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;

constexpr int kTuningVersion = 1;
constexpr const char* kTuningFolder = "tuning/v1";

/// The path of the file of records, relative to the tuning folder.
fs::path file_of(const Json& identity, const Card& card) {
  const auto key = cache::Key::of(card.target.name() + ' ' + to_text(identity), card.name);
  return fs::path(key.input) / (key.tool + ".json");
}

Json choices_in(const std::string& text) {
  const Json whole = parse_json(text);
  if (whole.contains("version") && integer_of(whole["version"]) != kTuningVersion)
    refuse("version is {}, but must be {}", to_text(whole["version"]), kTuningVersion);
  return Fields(whole, "the file", {"version", "card", "target", "problem", "choices"})
      .list("choices");
}

Fields fields_of_choice(const Json& choice) {
  return {choice, "a choice", {"sizes", "config", "default_us", "us"}};
}

/// Whether a recorded choice covers any of these sizes, even if its other fields are invalid.
bool overlaps(const Json& choice, Range sizes) {
  try {
    const Json only_sizes = {{"sizes", choice.contains("sizes") ? choice["sizes"] : Json()}};
    const Range own = fields_of_choice(only_sizes).range("sizes");
    return own.first <= sizes.last && sizes.first <= own.last;
  } catch (const Error&) {
    return false;  // A choice with unreadable sizes is kept, so that it can be repaired.
  }
}

}  // namespace

std::vector<fs::path> TuningRecords::roots() const {
  std::vector<fs::path> found;
  const auto add_root = [&](const fs::path& cache) {
    if (std::error_code ignored; !cache.empty() && fs::exists(cache / kTuningFolder, ignored))
      found.push_back(cache / kTuningFolder);
  };
  add_root(settings_.folder);
  std::ranges::for_each(settings_.layers, add_root);
  return found;
}

std::unique_ptr<KernelSet> TuningRecords::kernels_of(const Op& op, const Card& card) const {
  std::unique_ptr<KernelSet> set = op.kernels(card.target);
  if (roots().empty()) return set;
  std::set<const Tunable*> seen;
  set->visit_tunable(kEverySize, [&](Tunable& part, Range /*sizes*/) {
    if (seen.insert(&part).second) adopt(part, card);
  });
  return set;
}

std::vector<Range> TuningRecords::adopt(Tunable& part, const Card& card) const {
  std::vector<Range> adopted;
  const auto or_warn = [&](const fs::path& file, llvm::function_ref<void()> read) {
    try {
      read();
    } catch (const Error& error) {
      log_.write(LogLevel::warning, fmt::format("a tuning record in {:?} is ignored: {}",
                                                file.string(), error.what()));
    }
  };
  const auto adopt_file = [&](const fs::path& file) {
    for (const Json& choice : choices_in(read_text_file(file))) {
      or_warn(file, [&] {
        const Fields fields = fields_of_choice(choice);
        const Range sizes = fields.range("sizes");
        if (fields.has("config")) part.adopt(sizes, fields.text("config"));
        adopted.push_back(sizes);
      });
    }
  };
  const auto adopt_files_of = [&](const Json& identity) {
    const fs::path own = file_of(identity, card);
    for (const fs::path& root : roots()) {
      const fs::path folder = root / own.parent_path();
      for (const std::string& name : cache::names_in(folder)) {
        if (card.name.empty() ? name.ends_with(".json") : name == own.filename())
          or_warn(folder / name, [&] { adopt_file(folder / name); });
      }
    }
  };
  adopt_files_of(part.identity());
  if (part.identity_as_stated() != part.identity()) adopt_files_of(part.identity_as_stated());
  return adopted;
}

void TuningRecords::add(const Tunable& part, const Card& card, const TunedChoice& choice) const {
  if (settings_.folder.empty()) refuse("there is no cache folder: {}", kNoCacheFolder);
  const fs::path file = settings_.folder / kTuningFolder / file_of(part.identity(), card);
  if (settings_.is_private) cache::create_privately(settings_.folder);

  Json added = {{"sizes", to_json(choice.sizes)}, {"default_us", choice.default_microseconds}};
  if (!choice.config.empty())
    added.update({{"config", choice.config}, {"us", choice.microseconds}});
  std::string heading = to_text({{"version", kTuningVersion},
                                 {"card", card.name},
                                 {"target", card.target.name()},
                                 {"problem", part.identity()}});
  heading.back() = ',';
  const std::error_code error = cache::rewrite_user_file(file, [&] {
    std::string lines;
    if (const auto text = find_text_file(file)) {
      const std::string where = fmt::format("mend or delete {:?}", file.string());
      for (const Json& old : with_context(where, [&] { return choices_in(*text); })) {
        if (!overlaps(old, choice.sizes)) lines += to_text(old) + ",\n";
      }
    }
    return fmt::format("{}\"choices\":[\n{}{}\n]}}\n", heading, lines, to_text(added));
  });
  if (error) refuse("cannot write {:?}: {}", file.string(), error.message());
}

}  // namespace tilejit
