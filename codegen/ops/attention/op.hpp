#pragma once

#include <array>
#include <memory>

#include "codegen/base/stated_op.hpp"
#include "tilejit/attention.hpp"

namespace tilejit {

template <>
struct Schema<Attention> : SchemaDefaults {
  static constexpr std::string_view kOp = "attention";

  static void list(auto& fields, auto& problem) {
    auto& [dtype, head_size, cache_dtype] = problem;
    fields.required("dtype", dtype);
    fields.required("head_size", head_size);
    fields.optional("cache_dtype", cache_dtype, dtype);
  }

  /// A batch of equal sequences. Each has `context` keys, of which the last are its queries.
  struct Example {
    std::optional<int> context;
    int batch = 1;
    int queries = 1;
    int heads = 32;
    int kv_heads = 8;

    static void list(auto& fields, auto& example) {
      fields.optional("context", example.context);
      fields.optional("batch", example.batch, Example().batch);
      fields.optional("queries", example.queries, Example().queries);
      fields.optional("heads", example.heads, Example().heads);
      fields.optional("kv_heads", example.kv_heads, Example().kv_heads);
    }
  };
};

std::unique_ptr<Op> op_of(const Statement<Attention>& statement);

inline std::array<Operand, 16> operands_of(const AttentionArgs& args) {
  return {{{"q", args.q},
           {"k_cache", args.k_cache},
           {"v_cache", args.v_cache},
           {"out", args.out},
           {"lengths", args.lengths},
           {"starts", args.starts},
           {"page_table", args.page_table},
           {"padding", args.padding},
           {"sinks", args.sinks},
           {"k_scale", args.k_scale},
           {"v_scale", args.v_scale},
           optional_operand("scale", args.scale),
           {"causal", int{args.causal}},
           {"window", args.window},
           {"soft_cap", args.soft_cap},
           {"workspace", args.workspace}}};
}

}  // namespace tilejit
