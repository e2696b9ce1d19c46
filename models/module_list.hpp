#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/StringSet.h>

#include "models/pattern.hpp"

namespace tilejit::model {

/// How a list's entries refer to modules. Each rule is that of the programs that read such a list.
/// Under every rule, an entry may be a module's full name, `re:` and a regex that matches the
/// name's start, or a glob that starts with `*`.
enum class ListRule {
  /// vLLM's. An entry may be any glob. It may also be a run of the name's dotted parts, but only
  /// some engines and models read it so.
  names,
  /// Transformers'. An entry may be the name's end, or a regex that matches up to a dot or the end.
  ends_or_regexes,
  /// compressed-tensors' and ModelOpt's. An entry may be any glob, or the class `Linear`.
  classes,
};

/// How a list refers to a module, from the least to the most specific.
enum class Match { none, for_some_readers, by_class, by_regex, by_name };

/// A list of modules in a quantisation config, such as those that are left unquantised.
class ModuleList {
 public:
  /// `key` is what a message calls the list. The budget must outlive the list.
  ModuleList(const std::vector<std::string>& entries, std::string_view key, ListRule rule,
             MatchBudget& budget);

  /// `name` is the full name of a linear module, such as `model.layers.0.mlp.down_proj`.
  Match match(std::string_view name) const;

  /// The same for a block's whole set of experts, such as `model.layers.0.mlp.experts`. To vLLM,
  /// the full name of anything in the set stands for all of it.
  Match match_experts(std::string_view set) const;

  /// Whether it gives the same answer for every module.
  bool is_uniform() const {
    return names_.empty() && starts_.empty() && globs_.empty() && regexes_.empty();
  }

 private:
  void add_name(llvm::StringRef name);
  bool has_start_of(llvm::StringRef name) const;
  bool has_end_of(llvm::StringRef name) const;
  bool has_parts_of(llvm::StringRef name, bool only_first) const;

  ListRule rule_;
  bool has_class_ = false;
  llvm::StringSet<> names_;
  llvm::StringSet<> starts_;  ///< Of the globs whose only wildcard is a last `*`.
  llvm::StringSet<> expert_sets_;
  std::vector<Pattern> globs_;
  std::vector<Pattern> regexes_;
};

}  // namespace tilejit::model
