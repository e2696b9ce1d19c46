#pragma once

#include <array>
#include <memory>

#include "codegen/base/stated_op.hpp"
#include "codegen/ops/fill/patterns.hpp"
#include "tilejit/fill.hpp"

namespace tilejit {

/// Only the kind of a pattern belongs to the problem. Its numbers are given with each call.
template <>
struct Codec<Pattern> {
  static Pattern read(const Fields& fields, std::string_view key) {
    const std::array<Pattern, 4> of_each_kind = {Uniform(), Cyclic(), Normal(), Constant()};
    return of_each_kind.at(fields.choice(key, fill::kKinds));
  }

  static Json write(const Pattern& pattern) { return fill::kKinds.at(pattern.index()); }
  static void add_to(PlanKey& key, const Pattern& pattern) { key.add(pattern.index()); }
};

template <>
struct Schema<Fill> : SchemaDefaults {
  static constexpr std::string_view kOp = "fill";

  static void list(auto& fields, auto& problem) {
    auto& [dtype, pattern] = problem;
    fields.required("dtype", dtype);
    fields.optional("pattern", pattern, Pattern(), Written::always);
  }

  struct Example {
    std::optional<int64_t> length;

    static void list(auto& fields, auto& example) { fields.optional("length", example.length); }
  };
};

std::unique_ptr<Op> op_of(const Statement<Fill>& statement);

using fill::operands_of;

}  // namespace tilejit
