// tilejit cache ls | verify | prune | clear

#include <unistd.h>

#include <cerrno>

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include "cache/prune.hpp"
#include "cli/commands.hpp"
#include "codegen/base/refuse.hpp"
#include "runtime/cache_settings.hpp"
#include "runtime/cubin.hpp"
#include "runtime/driver.hpp"
#include "verify/report.hpp"

namespace tilejit::cli {
namespace {

namespace fs = std::filesystem;

/// The cache folder that a command works on, and what is in it.
struct Folder {
  explicit Folder(const Arguments& arguments)
      : settings(cache_settings({.cache_dir = arguments.cache_dir})), store(settings.folder) {
    if (settings.folder.empty()) refuse("there is no cache folder: {}", kNoCacheFolder);
    // Else a folder that cannot be read would pass for an empty one.
    for (const fs::path& folder : {store.root(), store.inputs()}) {
      std::error_code error;
      const fs::directory_iterator unused(folder, error);
      if (error && error != std::errc::no_such_file_or_directory) {
        refuse("cannot read the cache folder {:?}: {}", folder.string(), error.message());
      }
    }
    found = cache::survey(store.root());
    if (!fs::exists(store.root())) {
      fmt::print(stderr, "tilejit: the cache folder {:?} does not exist\n", store.root().string());
    }
    for (const std::string& version : found.other_versions) {
      fmt::print(stderr, "tilejit: left {} alone: this release knows only format version {}\n",
                 version, cache::kFormatVersion);
    }
  }

  std::string name_of(const cache::File& file) const {
    return file.path.lexically_relative(store.root());
  }

  /// Calls `visit` with each entry and its cubin, if it is whole, and returns how many there are.
  template <class Visit>
  int64_t read_each(Visit visit) const {
    int64_t count = 0;
    for (const cache::InputFolder& input : found.inputs) {
      for (const cache::EntryFile& entry : input.entries) {
        const std::optional<Cubin> cubin = read_cubin(store, entry.key);
        if (!cubin && access(entry.path.c_str(), F_OK) != 0 && errno == ENOENT)
          continue;  // Pruned.
        visit(entry, cubin);
        ++count;
      }
    }
    return count;
  }

  void print(const Json& facts, bool as_json) const {
    Json report = {{"folder", store.root().string()}};
    report.update(facts);
    if (!found.other_versions.empty()) report["other_versions"] = found.other_versions;
    verify::print_report(report, as_json);
  }

  CacheSettings settings;
  cache::Store store;
  cache::Survey found;
};

int shrink(const Folder& folder, int64_t max_bytes, bool as_json) {
  const cache::Pruned pruned = cache::prune(folder.found, max_bytes);
  for (const cache::InputFolder& input : folder.found.inputs) {
    for (const cache::EntryFile& entry : input.entries) {
      if (entry.is_ours) continue;
      fmt::print(stderr, "tilejit: left {} alone: it does not start as an entry does\n",
                 folder.name_of(entry));
    }
  }
  folder.print(
      {{"removed", pruned.entries}, {"removed_bytes", pruned.bytes}, {"bytes", pruned.bytes_left}},
      as_json);
  if (pruned.error) refuse("some files could not be removed: {}", pruned.error.message());
  return 0;
}

}  // namespace

int cache_ls(const Arguments& arguments) {
  const Folder folder(arguments);
  Json rows = Json::array();
  const int64_t count =
      folder.read_each([&](const cache::EntryFile& entry, const std::optional<Cubin>& cubin) {
        const std::time_t used = std::chrono::system_clock::to_time_t(entry.used);
        rows.push_back({{"kernel", cubin ? cubin->kernel : "(damaged)"},
                        {"architecture", cubin ? cubin->architecture : ""},
                        {"nvrtc", cubin ? cuda_version_text(cubin->nvrtc_version) : ""},
                        {"bytes", entry.bytes},
                        {"used", fmt::format("{:%FT%TZ}", fmt::gmtime(used))},
                        {"file", folder.name_of(entry)}});
      });
  folder.print({{"entries", count}, {"bytes", folder.found.bytes()}, {"kernels", rows}},
               arguments.json);
  return 0;
}

int cache_verify(const Arguments& arguments) {
  const Folder folder(arguments);
  Json damaged = Json::array();
  const int64_t count =
      folder.read_each([&](const cache::EntryFile& entry, const std::optional<Cubin>& cubin) {
        if (!cubin) damaged.push_back({{"file", folder.name_of(entry)}, {"bytes", entry.bytes}});
      });
  Json facts = {{"entries", count}, {"damaged", damaged.size()}};
  if (!damaged.empty()) facts["damaged_files"] = damaged;
  folder.print(facts, arguments.json);
  if (damaged.empty()) return 0;
  refuse("{} of {} entries are damaged; warm again to rebuild them, or delete them", damaged.size(),
         count);
}

int cache_prune(const Arguments& arguments) {
  const Folder folder(arguments);
  return shrink(folder,
                arguments.max_size ? parse_size("--max-size", *arguments.max_size)
                                   : folder.settings.max_bytes,
                arguments.json);
}

int cache_clear(const Arguments& arguments) { return shrink(Folder(arguments), 0, arguments.json); }

}  // namespace tilejit::cli
