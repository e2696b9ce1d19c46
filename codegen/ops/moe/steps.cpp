#include "codegen/ops/moe/steps.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/moe/activation.hpp"
#include "codegen/ops/moe/operands.hpp"
#include "codegen/ops/moe/problem.hpp"
#include "codegen/ops/sort/bind.hpp"
#include "templates/moe/params.cuh"

namespace tilejit::moe {
namespace {

/// The tensors between the steps. Those of rank 2 have a row for each slot.
class Workspace {
 public:
  Workspace(const Moe& problem, int64_t tokens, uintptr_t address)
      : slots_(tokens * problem.top_k), next_(address) {
    order = array(DType::i32, slots_);
    places = array(DType::i32, slots_);
    starts = array(DType::i32, problem.experts + 2);
    const Format& format = row_format_of(problem);
    middle = matrix(format.dtype(), slots_, problem.intermediate);
    row_scales = scales(format, problem.hidden);
    middle_scales = scales(format, problem.intermediate);
    activations =
        has_row_scales(problem) ? matrix(problem.dtype, slots_, problem.intermediate) : middle;

    // These three tensors share memory, since each is no longer needed when the next is written.
    // That holds with overlap too, because no step writes until the one before it has ended.
    const uintptr_t reused = next_;
    const auto bytes_to_sort = [&](DType id_dtype) {
      return sort::Passes(sort_of(problem, id_dtype), slots_, false).workspace_bytes();
    };
    sort_scratch = array(DType::u8, std::max(bytes_to_sort(DType::i32), bytes_to_sort(DType::i64)));
    const uintptr_t sort_end = std::exchange(next_, reused);
    rows = matrix(format.dtype(), slots_, problem.hidden);
    next_ = reused;
    products = matrix(problem.dtype, slots_, problem.hidden);
    bytes = static_cast<int64_t>(std::max(next_, sort_end) - address);
  }

  Tensor order, places, starts, sort_scratch;
  Tensor rows, row_scales, middle, middle_scales, products;
  Tensor activations;  ///< What the first GEMM writes: `middle`, unless that is quantised later.
  int64_t bytes = 0;

 private:
  void* take(int64_t size) {
    return std::bit_cast<void*>(std::exchange(next_, next_ + round_up(size, 256)));
  }

  Tensor array(DType dtype, int64_t length) {
    return {take(length * size_of(dtype)), dtype, {length}};
  }

  /// With a pitch that TMA takes.
  Tensor matrix(DType dtype, int64_t lines, int64_t length) {
    const int64_t pitch = round_up(length, 16 / size_of(dtype));
    return {take(lines * pitch * size_of(dtype)), dtype, {lines, length}, {pitch, 1}};
  }

  Tensor scales(const Format& format, int64_t columns) {
    if (!format.scale) return {};
    const int64_t blocks = format.has_block_scales() ? ceil_div(columns, format.block.columns) : 1;
    return matrix(format.scale->storage, blocks, slots_).transposed();
  }

  int64_t slots_;
  uintptr_t next_;
};

/// The GEMM's row scaling also takes weights with one scale for each matrix.
Gemm grouped(const Moe& problem, int64_t n, int64_t k) {
  return {.n = n,
          .k = k,
          .dtype = weight_dtype_of(problem),
          .out_dtype = problem.dtype,
          .scaling = row_format_of(problem).scaling(),
          .grouping = Grouping::sorted,
          .groups = problem.experts,
          .b_format = problem.weight_format};
}

EpilogueOperand bias_of(const Moe& problem, const char* name) {
  return {name, EpilogueOperand::Kind::row, problem.dtype};
}

/// The experts' scales with a rank of 3, which a GEMM can read in only one way.
Tensor as_stack(const Tensor& scales) {
  if (scales.rank() == 0) return scales;
  std::array<int64_t, 3> extents = {1, 1, 1};
  std::array<int64_t, 3> strides = {1, 1, 1};
  std::ranges::copy(scales.extents(), extents.begin());
  std::ranges::copy(scales.strides(), strides.begin());
  return {scales.data(), scales.dtype(), extents, strides};
}

/// Each row as a matrix of its own.
Tensor as_batch(const Tensor& rows) {
  const int64_t pitch = stride_at(rows, 1);
  return {
      rows.data(), rows.dtype(), {extent_at(rows, 1), 1, extent_at(rows, 0)}, {pitch, pitch, 1}};
}

/// A GEMM's operands, other than the experts' own.
struct Rows {
  Tensor a;
  Tensor out;
  Tensor a_scales{};
  Tensor out_scales{};
  Tensor offsets;
};

/// The calls that both ways through the layer make.
class Steps {
 public:
  Steps(const Moe& problem, const Call& call, StepVisitor visit)
      : call_(call), visit_(visit), is_gated_(has_gate(problem)) {}

  Tensor given(std::string_view name) const {
    return call_.has(name) ? call_.tensor(name) : Tensor();
  }

  /// No step writes a GEMM's weights, so a promise that they are constant holds for each.
  void run(Step step, std::string_view op, Operands operands,
           bool routing_is_settled = false) const {
    visit_(step, {op, operands, call_.options, call_.allocate, routing_is_settled});
  }

  void up(Step step, const Rows& rows, bool routing_is_settled) const {
    run(step, "gemm",
        {{"a", rows.a},
         {"b", given(is_gated_ ? "gate" : "up")},
         {"b_up", is_gated_ ? given("up") : Tensor()},
         {"out", rows.out},
         {"offsets", rows.offsets},
         {"a_scales", rows.a_scales},
         {"b_scales", as_stack(given(is_gated_ ? "gate_scales" : "up_scales"))},
         {"b_up_scales", is_gated_ ? as_stack(given("up_scales")) : Tensor()},
         {"out_scales", rows.out_scales},
         {"gate_bias", given("gate_bias")},
         {"up_bias", given("up_bias")}},
        routing_is_settled);
  }

  void down(Step step, const Rows& rows) const {
    run(step, "gemm",
        {{"a", rows.a},
         {"b", given("down")},
         {"out", rows.out},
         {"offsets", rows.offsets},
         {"a_scales", rows.a_scales},
         {"b_scales", as_stack(given("down_scales"))},
         {"down_bias", given("down_bias")}},
        /*routing_is_settled=*/true);
  }

  /// With no places, each slot's product is in the row of its own number.
  void combine(const Tensor& products, const Tensor& places) const {
    run(Step::combine, "moe",
        {{"products", products},
         {"places", places},
         {"expert_ids", given("expert_ids")},
         {"router_weights", given("router_weights")},
         {"out", given("out")}});
  }

 private:
  const Call& call_;
  StepVisitor visit_;
  bool is_gated_;
};

Tensor flat_ids_of(const Call& call) {
  const Tensor& ids = call.tensor("expert_ids");
  return {ids.data(), ids.dtype(), {element_count(ids)}};
}

}  // namespace

Sort sort_of(const Moe& problem, DType id_dtype) {
  // Every id that is out of range sorts as `max_key`, after all the experts.
  return {.dtype = id_dtype, .value_dtype = DType::i32, .max_key = problem.experts};
}

Gemm up_of(const Moe& problem) {
  Gemm gemm = grouped(problem, problem.intermediate, problem.hidden);
  gemm.epilogue = epilogue_of(problem);
  if (problem.has_biases) {
    if (has_gate(problem)) gemm.operands.push_back(bias_of(problem, "gate_bias"));
    gemm.operands.push_back(bias_of(problem, "up_bias"));
  }
  if (row_format_of(problem).has_block_scales()) {
    gemm.out_dtype = gemm.dtype;
    gemm.scale_fmt = problem.scale_fmt;
  }
  return gemm;
}

Quantize quantize_of(const Moe& problem) {
  return {problem.dtype, Scaling::row, problem.scale_fmt};
}

Gemm down_of(const Moe& problem) {
  Gemm gemm = grouped(problem, problem.hidden, problem.intermediate);
  if (problem.has_biases) {
    gemm.epilogue = "acc + down_bias";
    gemm.operands = {bias_of(problem, "down_bias")};
  }
  return gemm;
}

Gemm for_lone_token(Gemm grouped) {
  grouped.grouping = Grouping::indexed;
  return grouped;
}

bool takes_lone_tokens(const Moe& problem) { return !row_format_of(problem).is_scaled(); }

bool has_lone_token(const Moe& problem, const Call& call) {
  return tokens_of(problem, call) == 1 && takes_lone_tokens(problem) &&
         has_aligned_rows(call.tensor("tokens"));
}

int64_t workspace_bytes(const Moe& problem, int64_t tokens) {
  return tokens == 0 ? 0 : Workspace(problem, tokens, 0).bytes;
}

void for_each_sorted_step(const Moe& problem, const Call& call, uintptr_t workspace,
                          StepVisitor visit) {
  const Workspace w(problem, tokens_of(problem, call), workspace);
  const Steps steps(problem, call, visit);
  const Tensor ids = flat_ids_of(call);
  const Tensor offsets(w.starts.data(), DType::i32, {problem.experts + 1});
  const bool quantizes_later = has_row_scales(problem);
  const bool needs_sort = element_count(ids) > kFewSlots;

  if (needs_sort) {
    steps.run(ids.dtype() == DType::i64 ? Step::sort_i64 : Step::sort_i32, "sort",
              {{"keys", ids},
               {"out_values", w.order},
               {"starts", w.starts},
               {"workspace", w.sort_scratch}});
  }
  steps.run(Step::gather, "moe",
            {{"tokens", call.tensor("tokens")},
             {"expert_ids", ids},
             {"order", needs_sort ? w.order : Tensor()},
             {"offsets", offsets},
             {"places", w.places},
             {"rows", w.rows},
             {"scales", w.row_scales}});
  steps.up(Step::up,
           {.a = w.rows,
            .out = w.activations,
            .a_scales = w.row_scales,
            .out_scales = quantizes_later ? Tensor() : w.middle_scales,
            .offsets = offsets},
           /*routing_is_settled=*/needs_sort);
  if (quantizes_later) {
    steps.run(Step::quantize, "quantize",
              {{"in", w.activations}, {"out", w.middle}, {"scales", w.middle_scales}});
  }
  steps.down(Step::down,
             {.a = w.middle, .out = w.products, .a_scales = w.middle_scales, .offsets = offsets});
  steps.combine(w.products, w.places);
}

void for_each_lone_step(const Moe& problem, const Call& call, uintptr_t workspace,
                        StepVisitor visit) {
  const Workspace w(problem, 1, workspace);
  const Steps steps(problem, call, visit);
  const Tensor ids = flat_ids_of(call);
  const Tensor middle = as_batch(w.middle);
  steps.up(Step::lone_up, {.a = call.tensor("tokens"), .out = middle, .offsets = ids},
           /*routing_is_settled=*/false);
  steps.down(Step::lone_down, {.a = middle, .out = as_batch(w.products), .offsets = ids});
  steps.combine(w.products, {});
}

}  // namespace tilejit::moe
