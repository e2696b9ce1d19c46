#include "codegen/ops/gemm/problem/infer.hpp"

#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/problem/checks.hpp"

namespace tilejit::gemm {
namespace {

Scaling infer_scaling(const GemmArgs& args) {
  const Tensor& a = args.a_scales;
  const Tensor& b = args.b_scales;
  const int64_t n = extent_at(args.b, 1);
  const bool has_blocks_of_n = extent_at(b, 1) > 1 && extent_at(b, 1) != n;
  if (a.rank() > 1 && b.rank() > 1 && (extent_at(a, 0) != 1 || has_blocks_of_n))
    return Scaling::block;
  const auto is_one = [](const Tensor& scales) {
    return extent_at(scales, 0) == 1 && extent_at(scales, 1) == 1;
  };
  const bool is_one_for_each_matrix =
      b.rank() == 1 && extent_at(b, 0) != n && extent_at(b, 0) == extent_at(args.b, 2);
  return is_one(a) && a.rank() < 3 && ((is_one(b) && b.rank() < 3) || is_one_for_each_matrix)
             ? Scaling::tensor
             : Scaling::row;
}

}  // namespace

Gemm infer_problem(const GemmArgs& args) {
  check_rank("a", args.a);
  check_rank("b", args.b);
  check_rank("out", args.out);
  const auto major_of = [](const Tensor& tensor) {
    const bool is_column = !has_major(tensor, Major::row) && has_major(tensor, Major::column);
    return is_column ? Major::column : Major::row;
  };
  const Grouping grouping = args.offsets.rank() > 0  ? Grouping::sorted
                            : args.counts.rank() > 0 ? Grouping::masked
                                                     : Grouping::none;
  return {.n = extent_at(args.b, 1),
          .k = extent_at(args.a, 0),
          .dtype = args.a.dtype(),
          .out_dtype = args.out.dtype(),
          .a_major = major_of(args.a),
          .b_major = major_of(args.b),
          .b_dtype = args.b.dtype(),
          .scaling =
              has_scaled_inputs({.dtype = args.a.dtype()}) ? infer_scaling(args) : Scaling::tensor,
          .grouping = grouping,
          .groups = grouping == Grouping::none ? 0 : extent_at(args.b, 2)};
}

}  // namespace tilejit::gemm
