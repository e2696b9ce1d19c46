#pragma once

#include <array>
#include <memory>

#include "codegen/base/stated_op.hpp"
#include "tilejit/sort.hpp"

namespace tilejit {

template <>
struct Schema<Sort> : SchemaDefaults {
  static constexpr std::string_view kOp = "sort";

  static void list(auto& fields, auto& problem) {
    auto& [dtype, value_dtype, descending, max_key] = problem;
    fields.required("dtype", dtype);
    fields.optional("value_dtype", value_dtype);
    fields.optional("descending", descending, false);
    fields.optional("max_key", max_key);
  }

  struct Example {
    std::optional<int64_t> length;

    static void list(auto& fields, auto& example) { fields.optional("length", example.length); }
  };
};

std::unique_ptr<Op> op_of(const Statement<Sort>& statement);

inline std::array<Operand, 6> operands_of(const SortArgs& args) {
  return {{{"keys", args.keys},
           {"out_keys", args.out_keys},
           {"values", args.values},
           {"out_values", args.out_values},
           {"starts", args.starts},
           {"workspace", args.workspace}}};
}

}  // namespace tilejit
