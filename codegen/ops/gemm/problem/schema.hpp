#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "codegen/base/schema.hpp"
#include "codegen/ops/gemm/epilogue/formula.hpp"
#include "codegen/ops/gemm/problem/problem.hpp"

namespace tilejit {

constexpr std::array<std::string_view, 4> names_of(Grouping /*any*/) {
  return {"none", "sorted", "masked", "indexed"};
}

/// As "NAME:KIND" or "NAME:KIND:DTYPE", with commas between.
template <>
struct Codec<std::vector<EpilogueOperand>> {
  static std::vector<EpilogueOperand> read(const Fields& fields, std::string_view key);
  static Json write(const std::vector<EpilogueOperand>& operands);
  static void add_to(PlanKey& key, const std::vector<EpilogueOperand>& operands);
};

template <>
struct Schema<Gemm> : SchemaDefaults {
  static constexpr std::string_view kOp = "gemm";
  static constexpr std::string_view kSizes = "m";

  static void list(auto& fields, auto& problem) {
    auto& [n, k, dtype, out_dtype, a_major, b_major, sm_budget, b_dtype, scaling, epilogue,
           operands, grouping, groups, split_k, scale_fmt, b_format] = problem;
    fields.required("n", n);
    fields.required("k", k);
    fields.required("dtype", dtype);
    fields.optional("b_dtype", b_dtype, dtype);
    fields.optional("out_dtype", out_dtype, gemm::default_out_dtype(problem));
    fields.optional("scaling", scaling, Scaling::tensor,
                    gemm::has_scaled_inputs(problem) ? Written::always : Written::unless_default);
    fields.optional("a_major", a_major, Major::row);
    fields.optional("b_major", b_major, Major::row);
    fields.optional("sm_budget", sm_budget, 0);
    fields.optional("epilogue", epilogue, std::string());
    fields.optional("operands", operands, std::vector<EpilogueOperand>());
    fields.optional("grouping", grouping, Grouping::none);
    fields.optional("groups", groups, int64_t{0});
    fields.optional("split_k", split_k, false);
    fields.optional("scale_fmt", scale_fmt, ScaleFormat::f32);
    fields.optional("b_format", b_format, std::string());
  }

  struct Example {
    int64_t batch = 1;

    static void list(auto& fields, auto& example) {
      fields.optional("batch", example.batch, int64_t{1});
    }
  };
};

}  // namespace tilejit
