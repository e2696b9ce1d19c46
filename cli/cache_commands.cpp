// tilejit cache ls | verify | prune | clear

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include "cache/files.hpp"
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
  Folder(const Arguments& arguments, cache::Links links)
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
    found = cache::survey(store.root(), links);
    for (const fs::path& path : found.skipped) {
      fmt::print(stderr, "tilejit: left {} alone: it {}\n", name_of(path),
                 links == cache::Links::skip && fs::is_symlink(path) ? "is a symbolic link"
                                                                     : "is not a readable folder");
    }
    for (const std::string& version : found.other_versions) {
      fmt::print(stderr, "tilejit: left {} alone: this release knows only format version {}\n",
                 version, cache::kFormatVersion);
    }
  }

  /// A folder that does not exist is an empty cache, but its name may also be a mistake.
  void warn_if_missing() const {
    if (fs::exists(store.root())) return;
    fmt::print(stderr, "tilejit: the cache folder {:?} does not exist\n", store.root().string());
  }

  std::string name_of(const fs::path& path) const { return path.lexically_relative(store.root()); }

  /// Calls `visit` with each entry and its cubin, if it is whole, and returns how many there are.
  template <class Visit>
  int64_t read_each(Visit visit) const {
    int64_t count = 0;
    for (const cache::InputFolder& input : found.inputs) {
      for (const cache::EntryFile& entry : input.entries) {
        const std::optional<Cubin> cubin = read_cubin(store, entry.key);
        if (!cubin && !cache::has_name(entry.path)) continue;  // Pruned.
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
  folder.warn_if_missing();
  const cache::Pruned pruned = cache::prune(folder.found, max_bytes);
  for (const cache::InputFolder& input : folder.found.inputs) {
    for (const cache::EntryFile& entry : input.entries) {
      if (entry.is_ours) continue;
      fmt::print(stderr, "tilejit: left {} alone: it does not start as an entry does\n",
                 folder.name_of(entry.path));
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
  const Folder folder(arguments, cache::Links::follow);
  folder.warn_if_missing();
  Json rows = Json::array();
  const int64_t count =
      folder.read_each([&](const cache::EntryFile& entry, const std::optional<Cubin>& cubin) {
        const std::time_t used = std::chrono::system_clock::to_time_t(entry.used);
        rows.push_back({{"kernel", cubin ? cubin->kernel : "(damaged)"},
                        {"architecture", cubin ? cubin->architecture : ""},
                        {"nvrtc", cubin ? cuda_version_text(cubin->nvrtc_version) : ""},
                        {"bytes", entry.bytes},
                        {"used", fmt::format("{:%FT%TZ}", fmt::gmtime(used))},
                        {"file", folder.name_of(entry.path)}});
      });
  folder.print({{"entries", count}, {"bytes", folder.found.bytes()}, {"kernels", rows}},
               arguments.json);
  return 0;
}

int cache_verify(const Arguments& arguments) {
  const Folder folder(arguments, cache::Links::follow);
  if (!fs::exists(folder.store.root()))
    refuse("the cache folder {:?} does not exist", folder.store.root().string());
  Json damaged = Json::array();
  const int64_t count =
      folder.read_each([&](const cache::EntryFile& entry, const std::optional<Cubin>& cubin) {
        if (!cubin)
          damaged.push_back({{"file", folder.name_of(entry.path)}, {"bytes", entry.bytes}});
      });
  Json facts = {{"entries", count}, {"damaged", damaged.size()}};
  if (!damaged.empty()) facts["damaged_files"] = damaged;
  folder.print(facts, arguments.json);
  if (!damaged.empty()) {
    refuse("{} of {} entries are damaged; warm again to rebuild them, or delete them",
           damaged.size(), count);
  }
  if (!folder.found.skipped.empty())
    refuse("{} folder(s) could not be read, and so were not checked", folder.found.skipped.size());
  return 0;
}

int cache_prune(const Arguments& arguments) {
  const Folder folder(arguments, cache::Links::skip);
  return shrink(folder,
                arguments.max_size ? parse_size("--max-size", *arguments.max_size)
                                   : folder.settings.max_bytes,
                arguments.json);
}

int cache_clear(const Arguments& arguments) {
  return shrink(Folder(arguments, cache::Links::skip), 0, arguments.json);
}

}  // namespace tilejit::cli
