#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tilejit::model {

/// The work that all the patterns of one config may take together. It is counted in steps, not in
/// seconds, so that a config is accepted or refused alike on every machine.
class MatchBudget {
 public:
  /// False once the budget is used up.
  bool spend(int64_t steps) { return (left_ -= steps) >= 0; }

 private:
  int64_t left_ = int64_t{1} << 28;
};

/// A regex or a glob from a config. Both kinds refuse, by `description`, a pattern that cannot be
/// read or that takes too many steps. The budget must outlive the pattern.
class Pattern {
 public:
  /// Matches the start of a name, as Python's `re.match` does.
  static Pattern regex(std::string_view text, std::string description, MatchBudget& budget);

  /// Matches a whole name, and `*` crosses dots.
  static Pattern glob(std::string_view text, std::string description, MatchBudget& budget);

  bool matches(std::string_view name) const;

 private:
  struct Compiled;

  Pattern(std::string_view regex, uint32_t options, std::string description, MatchBudget& budget);

  std::shared_ptr<Compiled> compiled_;
};

}  // namespace tilejit::model
