#pragma once

#include <array>
#include <memory>

#include "codegen/base/stated_op.hpp"
#include "tilejit/copy.hpp"

namespace tilejit {

template <>
struct Schema<Copy> : SchemaDefaults {
  static constexpr std::string_view kOp = "copy";

  static void list(auto& fields, auto& problem) {
    auto& [dtype, out_dtype] = problem;
    fields.required("dtype", dtype);
    fields.optional("out_dtype", out_dtype, dtype);
  }

  /// A packed tensor is permuted, and copied to a packed one.
  struct Example {
    std::optional<Coord> shape;
    std::optional<Coord> permute;

    static void list(auto& fields, auto& example) {
      fields.optional("shape", example.shape);
      fields.optional("permute", example.permute);
    }
  };
};

std::unique_ptr<Op> op_of(const Statement<Copy>& statement);

inline std::array<Operand, 2> operands_of(const CopyArgs& args) {
  return {{{"src", args.src}, {"dst", args.dst}}};
}

}  // namespace tilejit
