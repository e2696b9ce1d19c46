#pragma once

#include <array>
#include <memory>

#include "codegen/base/format.hpp"
#include "codegen/base/stated_op.hpp"
#include "tilejit/moe.hpp"

namespace tilejit {

template <>
struct Schema<Moe> : SchemaDefaults {
  static constexpr std::string_view kOp = "moe";
  static constexpr std::string_view kSizes = "tokens";

  static void list(auto& fields, auto& problem) {
    auto& [hidden, intermediate, experts, top_k, dtype, weight_dtype, activation, scale_fmt,
           weight_format, has_biases, scaling] = problem;
    fields.required("hidden", hidden);
    fields.required("intermediate", intermediate);
    fields.required("experts", experts);
    fields.required("top_k", top_k);
    fields.required("dtype", dtype);
    fields.optional("weight_dtype", weight_dtype, dtype);
    fields.optional("activation", activation, Moe().activation);
    fields.optional("scale_fmt", scale_fmt, ScaleFormat::f32);
    fields.optional("weight_format", weight_format, std::string());
    fields.optional("has_biases", has_biases, false);
    fields.optional("scaling", scaling, Scaling::block);
  }
};

std::unique_ptr<Op> op_of(const Statement<Moe>& statement);

inline std::array<Operand, 14> operands_of(const MoeArgs& args) {
  return {{{"tokens", args.tokens},
           {"expert_ids", args.expert_ids},
           {"router_weights", args.router_weights},
           {"gate", args.gate},
           {"up", args.up},
           {"down", args.down},
           {"out", args.out},
           {"gate_scales", args.gate_scales},
           {"up_scales", args.up_scales},
           {"down_scales", args.down_scales},
           {"workspace", args.workspace},
           {"gate_bias", args.gate_bias},
           {"up_bias", args.up_bias},
           {"down_bias", args.down_bias}}};
}

}  // namespace tilejit
