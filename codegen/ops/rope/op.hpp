#pragma once

#include <array>
#include <memory>

#include "codegen/base/stated_op.hpp"
#include "codegen/ops/norm/op.hpp"
#include "tilejit/rope.hpp"

namespace tilejit {

constexpr std::array<std::string_view, 2> names_of(Rope::Pairing /*any*/) {
  return {"halves", "adjacent"};
}

template <>
struct Schema<Rope> : SchemaDefaults {
  static constexpr std::string_view kOp = "rope";

  static void list(auto& fields, auto& problem) {
    auto& [dtype, pairing, norm, cache_dtype] = problem;
    fields.required("dtype", dtype);
    fields.optional("pairing", pairing, Rope::Pairing::halves);
    fields.optional("norm", norm);
    fields.optional("cache_dtype", cache_dtype, dtype);
  }

  struct Example {
    std::optional<int> tokens;
    int heads = 32;
    int kv_heads = 8;
    int head_size = 128;

    static void list(auto& fields, auto& example) {
      fields.optional("tokens", example.tokens);
      fields.optional("heads", example.heads, Example().heads);
      fields.optional("kv_heads", example.kv_heads, Example().kv_heads);
      fields.optional("head_size", example.head_size, Example().head_size);
    }
  };
};

std::unique_ptr<Op> op_of(const Statement<Rope>& statement);

inline std::array<Operand, 14> operands_of(const RopeArgs& args) {
  return {{{"q", args.q},
           {"k", args.k},
           {"v", args.v},
           {"cos", args.cos},
           {"sin", args.sin},
           {"positions", args.positions},
           {"k_cache", args.k_cache},
           {"v_cache", args.v_cache},
           {"slots", args.slots},
           {"k_scale", args.k_scale},
           {"v_scale", args.v_scale},
           {"q_weight", args.q_weight},
           {"k_weight", args.k_weight},
           {"epsilon", args.epsilon}}};
}

}  // namespace tilejit
