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

int64_t workspace_bytes(const Moe& problem, int64_t tokens) {
  return tokens == 0 ? 0 : Workspace(problem, tokens, 0).bytes;
}

void for_each_step(const Moe& problem, const Call& call, uintptr_t workspace,
                   llvm::function_ref<void(Step, const Call&)> visit) {
  const Workspace w(problem, tokens_of(problem, call), workspace);
  const Tensor& ids = call.tensor("expert_ids");
  const Tensor offsets(w.starts.data(), DType::i32, {problem.experts + 1});
  const auto given = [&](std::string_view name) {
    return call.has(name) ? call.tensor(name) : Tensor();
  };
  // No step writes a GEMM's weights, so a promise that they are constant holds for each.
  const auto run = [&](Step step, std::string_view op, Operands operands) {
    visit(step, {op, operands, call.options, call.allocate});
  };
  const bool is_gated = has_gate(problem);
  const bool quantizes_later = has_row_scales(problem);
  const bool needs_sort = element_count(ids) > kFewSlots;

  if (needs_sort) {
    run(ids.dtype() == DType::i64 ? Step::sort_i64 : Step::sort_i32, "sort",
        {{"keys", Tensor(ids.data(), ids.dtype(), {element_count(ids)})},
         {"out_values", w.order},
         {"starts", w.starts},
         {"workspace", w.sort_scratch}});
  }
  run(Step::gather, "moe",
      {{"tokens", given("tokens")},
       {"expert_ids", ids},
       {"order", needs_sort ? w.order : Tensor()},
       {"offsets", offsets},
       {"places", w.places},
       {"rows", w.rows},
       {"scales", w.row_scales}});
  run(Step::up, "gemm",
      {{"a", w.rows},
       {"b", given(is_gated ? "gate" : "up")},
       {"b_up", is_gated ? given("up") : Tensor()},
       {"out", w.activations},
       {"offsets", offsets},
       {"a_scales", w.row_scales},
       {"b_scales", as_stack(given(is_gated ? "gate_scales" : "up_scales"))},
       {"b_up_scales", is_gated ? as_stack(given("up_scales")) : Tensor()},
       {"out_scales", quantizes_later ? Tensor() : w.middle_scales},
       {"gate_bias", given("gate_bias")},
       {"up_bias", given("up_bias")}});
  if (quantizes_later) {
    run(Step::quantize, "quantize",
        {{"in", w.activations}, {"out", w.middle}, {"scales", w.middle_scales}});
  }
  run(Step::down, "gemm",
      {{"a", w.middle},
       {"b", given("down")},
       {"out", w.products},
       {"offsets", offsets},
       {"a_scales", w.middle_scales},
       {"b_scales", as_stack(given("down_scales"))},
       {"down_bias", given("down_bias")}});
  run(Step::combine, "moe",
      {{"products", w.products},
       {"places", w.places},
       {"router_weights", given("router_weights")},
       {"out", given("out")}});
}

}  // namespace tilejit::moe
