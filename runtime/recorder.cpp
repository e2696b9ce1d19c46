#include "runtime/recorder.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "cache/user_file.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/ops/table.hpp"
#include "runtime/manifest.hpp"
#include "runtime/text_file.hpp"

namespace tilejit {
namespace {

Range hull(Range a, Range b) { return {std::min(a.first, b.first), std::max(a.last, b.last)}; }

/// Returns a manifest entry's sizes if it describes this problem. An entry that cannot be read is
/// treated as a different problem.
std::optional<Range> sizes_if_same(const Json& entry, const Json& identity) {
  try {
    const std::unique_ptr<Op> op = read_op(entry);
    return op->entry_for({}) == identity ? std::optional(op->sizes()) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// The manifest with the problem added or its range widened, or nothing if it has those sizes.
std::optional<std::string> with_problem(const std::string& manifest, const Op& op, Range sizes) {
  const Json identity = op.entry_for({});
  bool is_new = true;
  ManifestFile file = manifest.empty() ? ManifestFile() : read_manifest(manifest);
  for (Json& entry : file.entries) {
    const std::optional<Range> known = is_new ? sizes_if_same(entry, identity) : std::nullopt;
    if (known && op.entry_for(hull(*known, sizes)) == op.entry_for(*known)) return std::nullopt;
    if (known) entry = op.entry_for(hull(*known, sizes));
    is_new = is_new && !known;
  }
  if (is_new) file.entries.push_back(op.entry_for(sizes));
  std::string text = text_of(file);
  with_context("it is full, and could not be read if it grew", [&] { read_manifest(text); });
  return text;
}

}  // namespace

void Recorder::note(const Op& op, Range sizes, Seen& seen) const {
  const std::scoped_lock lock(seen.mutex);
  const Range wider = hull(sizes, seen.sizes.value_or(sizes));
  const std::optional<Range> before = std::exchange(seen.sizes, wider);
  if (before && (*before == wider || op.entry_for(*before) == op.entry_for(wider))) return;
  try {
    add(op, wider);
  } catch (const std::exception& error) {
    if (has_warned_.exchange(true)) return;
    log_.write(LogLevel::warning,
               fmt::format("cannot record to {:?}: {}", path_.string(), error.what()));
  }
}

void Recorder::add(const Op& op, Range sizes) const {
  const std::error_code error = cache::rewrite_user_file(
      path_, [&] { return with_problem(find_text_file(path_).value_or(""), op, sizes); });
  if (error) throw std::system_error(error);
}

}  // namespace tilejit
