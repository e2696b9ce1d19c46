#include "codegen/ops/moe/steps.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/moe/operands.hpp"
#include "codegen/ops/sort/bind.hpp"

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
    return matrix(format.scale->storage, ceil_div(columns, format.block.columns), slots_)
        .transposed();
  }

  int64_t slots_;
  uintptr_t next_;
};

Gemm grouped(const Moe& problem, int64_t n, int64_t k, DType out_dtype) {
  return {.n = n,
          .k = k,
          .dtype = weight_dtype_of(problem),
          .out_dtype = out_dtype,
          .scaling = weight_format_of(problem).scaling(),
          .grouping = Grouping::sorted,
          .groups = problem.experts};
}

}  // namespace

Sort sort_of(const Moe& problem, DType id_dtype) {
  // Every id that is out of range sorts as `max_key`, after all the experts.
  return {.dtype = id_dtype, .value_dtype = DType::i32, .max_key = problem.experts};
}

Gemm gated_of(const Moe& problem) {
  Gemm gemm = grouped(problem, problem.intermediate, problem.hidden, weight_dtype_of(problem));
  gemm.epilogue = problem.activation;
  gemm.scale_fmt = problem.scale_fmt;
  return gemm;
}

Gemm down_of(const Moe& problem) {
  return grouped(problem, problem.hidden, problem.intermediate, problem.dtype);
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

  run(ids.dtype() == DType::i64 ? Step::sort_i64 : Step::sort_i32, "sort",
      {{"keys", Tensor(ids.data(), ids.dtype(), {element_count(ids)})},
       {"out_values", w.order},
       {"starts", w.starts},
       {"workspace", w.sort_scratch}});
  run(Step::gather, "moe",
      {{"tokens", given("tokens")},
       {"order", w.order},
       {"offsets", offsets},
       {"places", w.places},
       {"rows", w.rows},
       {"scales", w.row_scales}});
  run(Step::gated, "gemm",
      {{"a", w.rows},
       {"b", given("gate")},
       {"b_up", given("up")},
       {"out", w.middle},
       {"offsets", offsets},
       {"a_scales", w.row_scales},
       {"b_scales", given("gate_scales")},
       {"b_up_scales", given("up_scales")},
       {"out_scales", w.middle_scales}});
  run(Step::down, "gemm",
      {{"a", w.middle},
       {"b", given("down")},
       {"out", w.products},
       {"offsets", offsets},
       {"a_scales", w.middle_scales},
       {"b_scales", given("down_scales")}});
  run(Step::combine, "moe",
      {{"products", w.products},
       {"places", w.places},
       {"router_weights", given("router_weights")},
       {"out", given("out")}});
}

}  // namespace tilejit::moe
