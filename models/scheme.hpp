#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "models/config.hpp"
#include "models/layers.hpp"
#include "models/module_list.hpp"

namespace tilejit::model {

/// The formats that a module may have. There are several if engines differ on it.
using Quantisations = std::set<Quantisation>;

/// Says which format each linear module of a checkpoint has, from the module's full name.
struct Scheme {
  struct Group {
    Quantisation format;
    std::optional<ModuleList> targets = std::nullopt;  ///< Every module, if there is no list.
  };

  std::unique_ptr<MatchBudget> budget = std::make_unique<MatchBudget>();  ///< For the lists below.
  std::vector<Group> groups{};  ///< None if the checkpoint is not quantised.
  std::vector<ModuleList> exclusions{};
  std::optional<ModuleList> inclusions = std::nullopt;  ///< If it is set, all else is excluded.
  bool covers_head_and_routers = false;
  bool may_keep_head = false;  ///< Whether a head that no list excludes may yet be in 16 bits.

  /// Adds the list under `key` to the exclusions.
  void exclude(const Config& quantisation, std::string_view key, ListRule rule);

  /// The format of the group that targets the module most specifically, unless it is excluded.
  Quantisations of(std::string_view name) const;

  /// The same for the head or a router. Engines may keep it in 16 bits anyway if `is_optional`.
  Quantisations of_head_or_router(std::string_view name, bool is_optional) const;

  /// Those of all the groups.
  Quantisations formats() const;

  bool excludes(std::string_view name) const;

  /// How a block's whole set of experts, such as `model.layers.0.mlp.experts`, is excluded.
  Match exclusion_of_experts(std::string_view set) const;

  /// Whether a module's name makes no difference.
  bool is_uniform() const;
};

}  // namespace tilejit::model
