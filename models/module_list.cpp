#include "models/module_list.hpp"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "codegen/base/refuse.hpp"

namespace tilejit::model {
namespace {

/// Whether an entry is words joined by dots. Lists have hundreds of those, which are looked up
/// rather than matched as regexes.
bool is_dotted_name(llvm::StringRef entry) {
  return !entry.empty() && entry.front() != '.' && entry.back() != '.' && !entry.contains("..") &&
         llvm::all_of(entry, [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; });
}

/// Whether an entry is a glob such as `model.layers.3.*`. ModelOpt lists hundreds of those.
bool is_start_of_names(llvm::StringRef entry) {
  return entry.consume_back("*") && entry.find_first_of("*?[\\") == llvm::StringRef::npos;
}

bool any_matches(const std::vector<Pattern>& patterns, std::string_view name) {
  return std::ranges::any_of(patterns, [&](const Pattern& one) { return one.matches(name); });
}

}  // namespace

ModuleList::ModuleList(const std::vector<std::string>& entries, std::string_view key, ListRule rule,
                       MatchBudget& budget)
    : rule_(rule) {
  for (const std::string& entry : entries) {
    const auto description = [&] {
      return fmt::format("quantization_config: {} lists {}", key, quote(entry));
    };
    if (rule == ListRule::classes && entry == "Linear") {
      has_class_ = true;
    } else if (entry.starts_with("re:")) {
      regexes_.push_back(Pattern::regex(entry.substr(3), description(), budget));
    } else if (rule != ListRule::ends_or_regexes && is_start_of_names(entry)) {
      starts_.insert(llvm::StringRef(entry).drop_back());
    } else if (entry.starts_with('*') || (rule != ListRule::ends_or_regexes &&
                                          entry.find_first_of("*?[") != std::string::npos)) {
      globs_.push_back(Pattern::glob(entry, description(), budget));
    } else {
      add_name(entry);
      if (rule == ListRule::ends_or_regexes && !is_dotted_name(entry))
        regexes_.push_back(Pattern::regex(entry + R"((?:\.|$))", description(), budget));
    }
  }
}

void ModuleList::add_name(llvm::StringRef name) {
  names_.insert(name);
  constexpr llvm::StringLiteral kExperts = ".experts";
  if (const size_t at = name.find(kExperts.str() + '.'); at != llvm::StringRef::npos)
    expert_sets_.insert(name.take_front(at + kExperts.size()));
}

bool ModuleList::has_start_of(llvm::StringRef name) const {
  for (size_t length = 0; !starts_.empty() && length <= name.size(); ++length) {
    if (starts_.contains(name.take_front(length))) return true;
  }
  return false;
}

bool ModuleList::has_end_of(llvm::StringRef name) const {
  for (; !name.empty(); name = name.drop_front()) {
    if (names_.contains(name)) return true;
  }
  return false;
}

/// Whether an entry is a run of the name's dotted parts, or only one that starts at the first.
bool ModuleList::has_parts_of(llvm::StringRef name, bool only_first) const {
  for (; !name.empty(); name = only_first ? "" : name.split('.').second) {
    for (size_t end = name.size(); end != llvm::StringRef::npos; end = name.rfind('.', end)) {
      if (names_.contains(name.take_front(end))) return true;
    }
  }
  return false;
}

Match ModuleList::match(std::string_view name) const {
  if (names_.contains(name) || has_start_of(name) || any_matches(globs_, name))
    return Match::by_name;
  if (rule_ == ListRule::ends_or_regexes && (has_end_of(name) || has_parts_of(name, true)))
    return Match::by_name;
  if (any_matches(regexes_, name)) return Match::by_regex;
  if (has_class_) return Match::by_class;
  return rule_ == ListRule::names && has_parts_of(name, false) ? Match::for_some_readers
                                                               : Match::none;
}

Match ModuleList::match_experts(std::string_view set) const {
  // A regex may match the set's name and yet none of its modules, by looking ahead.
  if (match(set) == Match::by_name) return Match::by_name;
  if (!expert_sets_.contains(set)) return Match::none;
  return rule_ == ListRule::names ? Match::by_name : Match::for_some_readers;
}

}  // namespace tilejit::model
