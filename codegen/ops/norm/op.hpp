#pragma once

#include <array>
#include <memory>

#include "codegen/base/format.hpp"
#include "codegen/base/stated_op.hpp"
#include "tilejit/norm.hpp"

namespace tilejit {

constexpr std::array<std::string_view, 3> names_of(Norm::Kind /*any*/) {
  return {"rms", "gemma", "layer"};
}

template <>
struct Schema<Norm> : SchemaDefaults {
  static constexpr std::string_view kOp = "norm";

  static void list(auto& fields, auto& problem) {
    auto& [dtype, kind, scaling, scale_fmt] = problem;
    fields.required("dtype", dtype);
    fields.optional("kind", kind, Norm::Kind::rms);
    fields.optional("scaling", scaling);
    fields.optional("scale_fmt", scale_fmt, ScaleFormat::f32);
  }

  struct Example {
    std::optional<Coord> shape;
    bool has_residual = false;

    static void list(auto& fields, auto& example) {
      fields.optional("shape", example.shape);
      fields.optional("residual", example.has_residual, false);
    }
  };
};

std::unique_ptr<Op> op_of(const Statement<Norm>& statement);

inline std::array<Operand, 8> operands_of(const NormArgs& args) {
  return {{{"in", args.in},
           {"out", args.out},
           {"weight", args.weight},
           {"bias", args.bias},
           {"residual", args.residual},
           {"residual_out", args.residual_out},
           {"scales", args.scales},
           {"epsilon", args.epsilon}}};
}

namespace norm {

/// What is added to each weight, as source. Adding −0 changes no number, and so costs nothing.
constexpr std::string_view weight_offset_of(Norm::Kind kind) {
  return kind == Norm::Kind::gemma ? "1.0F" : "-0.0F";
}

}  // namespace norm
}  // namespace tilejit
