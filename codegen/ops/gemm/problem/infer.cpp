#include "codegen/ops/gemm/problem/infer.hpp"

#include <utility>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/codec.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/problem/args.hpp"
#include "codegen/ops/gemm/problem/checks.hpp"

namespace tilejit::gemm {
namespace {

/// The ways in which one tensor of scales can be read.
struct Readings {
  /// `matrices` is how many the call has room for on this side, even if `values` has only one.
  Readings(const Tensor& scales, const Tensor& values, int64_t matrices, const Format* in_blocks) {
    const int64_t rows = extent_at(values, 1);
    by_matrix = has_shape(scales, {}, matrices) || has_shape(scales, {1, 1}, matrices);
    by_row = has_shape(scales, {rows}, matrices) || has_shape(scales, {rows, 1}, matrices);
    // One matrix that serves a whole batch is not taken to have a scale for each use of it.
    if (by_row && rows > 1 && extent_at(values, 2) == 1) by_matrix = false;
    if (in_blocks == nullptr) return;
    const int64_t down = ceil_div(rows, in_blocks->block.rows);
    const int64_t across = ceil_div(extent_at(values, 0), in_blocks->block.columns);
    by_block = has_shape(scales, {down, across}, matrices);
    // With one block across, the shape may also be [rows, 1] or [1, 1], and mean the same.
    blocks_mean_the_same = across == 1 && (down == 1 || down == rows);
  }

  bool by_matrix = false;
  bool by_row = false;
  bool by_block = false;
  bool blocks_mean_the_same = false;
};

/// The one shape that no plan can take for scales of rows.
Tensor as_one_for_each_matrix(const Tensor& scales) {
  if (element_count(scales) == 1) return scales;
  return {scales.data(), scales.dtype(), {scales.extents()[0], 1, 1}, {scales.strides()[0], 1, 1}};
}

}  // namespace

Gemm infer_problem(const GemmArgs& args) {
  check_rank("a", args.a);
  if (args.b.dtype() == DType::u8 && args.b.rank() > 0)
    refuse("gemm: b is u8; packed weights need a plan, whose problem states their b_format");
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
          .grouping = grouping,
          .groups = grouping == Grouping::none ? 0 : extent_at(args.b, 2)};
}

Scalings settle_scaling(GemmArgs& args) {
  const Format* usual = find_format(Format::activations, args.a.dtype());
  const bool has_scales = usual != nullptr && usual->is_scaled();
  if (const std::optional<Scaling> stated = std::exchange(args.scaling, std::nullopt)) {
    if (!has_scales)
      refuse("gemm: scaling is given, but a is {}, which has no scales", name_of(args.a.dtype()));
    return {*stated};
  }
  const auto format_for = [&](Format::Use use, Scaling scaling) {
    return find_format(use, (use == Format::weights ? args.b : args.a).dtype(), scaling);
  };
  if (format_for(Format::activations, Scaling::row) == nullptr ||
      format_for(Format::weights, Scaling::row) == nullptr)
    return {Scaling::tensor};
  for (const auto& [name, member] : kTensorFields) check_extents("gemm", name, args.*member);

  const int64_t batch = extent_at(args.out, 2);
  const bool is_grouped = args.offsets.rank() > 0 || args.counts.rank() > 0;
  const int64_t weights = is_grouped ? extent_at(args.b, 2) : batch;
  const Format* weights_in_blocks = format_for(Format::weights, Scaling::block);
  llvm::SmallVector<std::pair<Tensor*, Readings>, 3> all = {
      {&args.a_scales,
       {args.a_scales, args.a, batch, format_for(Format::activations, Scaling::block)}},
      {&args.b_scales, {args.b_scales, args.b, weights, weights_in_blocks}}};
  if (args.b_up.rank() > 0)
    all.push_back({&args.b_up_scales, {args.b_up_scales, args.b_up, weights, weights_in_blocks}});
  const auto all_have = [&](bool Readings::* reading) {
    return llvm::all_of(all, [&](const auto& side) { return side.second.*reading; });
  };

  const bool by_block = all_have(&Readings::by_block);
  if (by_block && !all_have(&Readings::blocks_mean_the_same)) return {Scaling::block};
  if (llvm::any_of(
          all, [](const auto& side) { return !side.second.by_matrix && !side.second.by_row; })) {
    // The call is wrong. This picks the scaling whose refusal is likeliest to help.
    const bool has_blocks = llvm::any_of(all, [](const auto& side) {
      return side.second.by_block && !side.second.by_matrix && !side.second.by_row;
    });
    return {has_blocks ? Scaling::block : Scaling::row};
  }
  for (const auto& [scales, readings] : all) {
    if (readings.by_matrix) *scales = as_one_for_each_matrix(*scales);
  }
  Scalings scalings;
  if (all_have(&Readings::by_matrix)) scalings.push_back(Scaling::tensor);
  scalings.push_back(Scaling::row);
  if (by_block) scalings.push_back(Scaling::block);
  return scalings;
}

}  // namespace tilejit::gemm
