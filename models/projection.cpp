#include "models/projection.hpp"

namespace tilejit::model {
namespace {

Quantisations formats_of(const Scheme& scheme, const std::string& parent, const Part& part,
                         std::optional<Routing> routing) {
  if (!routing || scheme.is_uniform()) return scheme.of(parent + '.' + part.name);
  Quantisations formats;
  for (int64_t expert = 0; expert < routing->experts; ++expert)
    formats.merge(scheme.of(parent + '.' + std::to_string(expert) + '.' + part.name));
  return formats;
}

}  // namespace

Stored stored_as(const Scheme& scheme, const std::string& parent, const Projection& projection) {
  const Match whole_set = projection.routing ? scheme.exclusion_of_experts(parent) : Match::none;
  if (whole_set > Match::for_some_readers) return {{Quantisation{}}};
  std::vector<Quantisations> parts;
  parts.reserve(projection.parts.size());
  for (const Part& part : projection.parts)
    parts.push_back(formats_of(scheme, parent, part, projection.routing));

  Stored stored = {parts.front()};
  for (const Quantisations& part : parts) {
    std::erase_if(stored.merged, [&](const Quantisation& one) { return !part.contains(one); });
    if (part != parts.front()) stored.apart = parts;
  }
  // Engines test a merged layer by its own name first. Only some have such a name for experts.
  if (scheme.excludes(parent + '.' + projection.name)) {
    if (!projection.routing) stored.merged.clear();
    stored.merged.emplace();
  }
  if (whole_set == Match::for_some_readers) stored.merged.emplace();
  return stored;
}

}  // namespace tilejit::model
