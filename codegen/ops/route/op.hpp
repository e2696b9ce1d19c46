#pragma once

#include <array>
#include <memory>

#include "codegen/base/stated_op.hpp"
#include "tilejit/route.hpp"

namespace tilejit {

constexpr std::array<std::string_view, 2> names_of(Route::Scoring /*any*/) {
  return {"softmax", "sigmoid"};
}

template <>
struct Schema<Route> : SchemaDefaults {
  static constexpr std::string_view kOp = "route";

  static void list(auto& fields, auto& problem) {
    auto& [dtype, scoring] = problem;
    fields.required("dtype", dtype);
    fields.optional("scoring", scoring, Route::Scoring::softmax);
  }

  struct Example {
    std::optional<int> tokens;
    int experts = 128;
    int top_k = 8;

    static void list(auto& fields, auto& example) {
      fields.optional("tokens", example.tokens);
      fields.optional("experts", example.experts, Example().experts);
      fields.optional("top_k", example.top_k, Example().top_k);
    }
  };
};

std::unique_ptr<Op> op_of(const Statement<Route>& statement);

inline std::array<Operand, 8> operands_of(const RouteArgs& args) {
  return {{{"logits", args.logits},
           {"expert_ids", args.expert_ids},
           {"router_weights", args.router_weights},
           {"bias", args.bias},
           {"groups", args.groups},
           {"top_groups", args.top_groups},
           {"renormalize", int{args.renormalize}},
           {"scale", args.scale}}};
}

}  // namespace tilejit
