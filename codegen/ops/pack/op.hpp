#pragma once

#include <array>
#include <memory>

#include "codegen/base/stated_op.hpp"
#include "codegen/ops/pack/checkpoints.hpp"

namespace tilejit {

template <>
struct Schema<Pack> : SchemaDefaults {
  static constexpr std::string_view kOp = "pack";

  static void list(auto& fields, auto& problem) {
    auto& [n, k, format, dtype, checkpoint, parts] = problem;
    fields.required("n", n);
    fields.required("k", k);
    fields.required("format", format);
    fields.required("dtype", dtype);
    fields.required("checkpoint", checkpoint);
    fields.optional("parts", parts);
  }
};

template <>
struct Schema<Unpack> : SchemaDefaults {
  static constexpr std::string_view kOp = "unpack";

  static void list(auto& fields, auto& problem) {
    auto& [n, k, format, dtype] = problem;
    fields.required("n", n);
    fields.required("k", k);
    fields.required("format", format);
    fields.required("dtype", dtype);
  }
};

std::unique_ptr<Op> op_of(const Statement<Pack>& statement);
std::unique_ptr<Op> op_of(const Statement<Unpack>& statement);

inline std::array<Operand, 5> operands_of(const PackArgs& args) {
  return {{{"codes", args.codes},
           {"scales", args.scales},
           {"out", args.out},
           {"zero_points", args.zero_points},
           {"global_scales", args.global_scales}}};
}

inline std::array<Operand, 2> operands_of(const UnpackArgs& args) {
  return {{{"in", args.in}, {"out", args.out}}};
}

}  // namespace tilejit
