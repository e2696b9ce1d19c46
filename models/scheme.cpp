#include "models/scheme.hpp"

#include <algorithm>

namespace tilejit::model {
namespace {

Match best_match(const std::vector<ModuleList>& lists, std::string_view name) {
  Match best = Match::none;
  for (const ModuleList& list : lists) best = std::max(best, list.match(name));
  return best;
}

}  // namespace

void Scheme::exclude(const Config& quantisation, std::string_view key, ListRule rule) {
  exclusions.emplace_back(quantisation.texts(key), key, rule, *budget);
}

Quantisations Scheme::of(std::string_view name) const {
  const Match exclusion = best_match(exclusions, name);
  if (exclusion > Match::for_some_readers) return {Quantisation{}};
  if (inclusions && inclusions->match(name) == Match::none) return {Quantisation{}};
  Quantisations formats = {Quantisation{}};
  Match best = Match::none;
  for (const Group& group : groups) {
    const Match match = group.targets ? group.targets->match(name) : Match::by_class;
    if (match > best) formats.clear();
    best = std::max(best, match);
    if (match == best && match != Match::none) formats.insert(group.format);
  }
  if (exclusion == Match::for_some_readers) formats.emplace();
  return formats;
}

Quantisations Scheme::of_head_or_router(std::string_view name, bool is_optional) const {
  Quantisations formats = covers_head_and_routers ? of(name) : Quantisations{};
  if (is_optional || formats.empty()) formats.emplace();
  return formats;
}

Quantisations Scheme::formats() const {
  Quantisations all;
  for (const Group& group : groups) all.insert(group.format);
  return all;
}

bool Scheme::excludes(std::string_view name) const {
  return best_match(exclusions, name) > Match::for_some_readers;
}

Match Scheme::exclusion_of_experts(std::string_view set) const {
  Match best = Match::none;
  for (const ModuleList& list : exclusions) best = std::max(best, list.match_experts(set));
  return best;
}

bool Scheme::is_uniform() const {
  return !inclusions && std::ranges::all_of(exclusions, &ModuleList::is_uniform) &&
         std::ranges::all_of(groups, [](const Group& group) {
           return !group.targets || group.targets->is_uniform();
         });
}

}  // namespace tilejit::model
