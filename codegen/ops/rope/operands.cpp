#include "codegen/ops/rope/operands.hpp"

#include <bit>
#include <limits>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/heads.hpp"
#include "codegen/base/shapes.hpp"
#include "codegen/base/views.hpp"

namespace tilejit::rope {
namespace {

constexpr int64_t kLargestHead = int64_t{32} * kRopeColumns;
constexpr int64_t kMostHeads = 1 << 16;

void check_angles(const Rope& problem, const Call& call, const Tensor& k) {
  if (!call.has("cos") && !call.has("sin")) {
    check_left_out(call, {"positions"}, "cos and sin are not");
    return;
  }
  const Tensor& cos = shaped_rows(call, "cos", {DType::f32, problem.dtype}, {{"P"}, {"R / 2"}});
  const int64_t rows = extent_at(cos, 1);
  const int64_t rotated = 2 * extent_at(cos, 0);
  shaped_rows(call, "sin", {cos.dtype()}, {{"P", rows}, {"R / 2", rotated / 2}});
  if (rotated == 0 || rotated % kRopeColumns != 0 || rotated > extent_at(k, 0)) {
    refuse("rope: cos has {} columns, but must have a multiple of 8, up to half of head_size {}",
           rotated / 2, extent_at(k, 0));
  }
  const int64_t tokens = extent_at(k, 2);
  check_if_given(call, "positions", {DType::i32, DType::i64}, {{"tokens", tokens}});
  if (rows < (call.has("positions") ? std::min<int64_t>(tokens, 1) : tokens))
    refuse("rope: cos has {} rows, which is too few for {} tokens", rows, tokens);
}

void check_cache(const Rope& problem, const Call& call, const Tensor& k) {
  if (!call.has("k_cache")) {
    check_left_out(call, {"v", "v_cache", "slots", "k_scale", "v_scale"}, "k_cache is not");
    return;
  }
  const Dimension tokens = {"tokens", extent_at(k, 2)};
  const Tensor& cache = checked_cache(call, problem.cache_dtype.value_or(problem.dtype),
                                      extent_at(k, 1), extent_at(k, 0));
  if (extent_at(cache, 3) * extent_at(cache, 2) > std::numeric_limits<int32_t>::max())
    refuse("rope: k_cache is {}, but must have fewer than 2^31 slots", describe(cache));
  shaped_rows(call, "v", {problem.dtype},
              {tokens, {"kv_heads", extent_at(k, 1)}, {"head_size", extent_at(k, 0)}});
  shaped_rows(call, "slots", {DType::i32, DType::i64}, {tokens});
}

Indices indices_of(const Call& call, std::string_view name) {
  return {address_of(call, name), has_dtype(call, name, DType::i64)};
}

int heads_in(const Call& call, std::string_view name) {
  return call.has(name) ? static_cast<int>(extent_at(call.tensor(name), 1)) : 0;
}

}  // namespace

void check_operands(const Rope& problem, const Call& call) {
  call.allow_only({"q", "k", "v", "cos", "sin", "positions", "k_cache", "v_cache", "slots",
                   "k_scale", "v_scale", "q_weight", "k_weight", "epsilon"});
  const Tensor& k =
      shaped_rows(call, "k", {problem.dtype}, {{"tokens"}, {"kv_heads"}, {"head_size"}});
  const Dimension tokens = {"tokens", extent_at(k, 2)};
  const Dimension head_size = {"head_size", extent_at(k, 0)};
  if (head_size.extent == 0 || head_size.extent % kRopeColumns != 0 ||
      head_size.extent > kLargestHead) {
    refuse("rope: head_size is {}, but must be a multiple of 16, up to {}", head_size.extent,
           kLargestHead);
  }
  check_if_given(call, "q", {problem.dtype}, {tokens, {"heads"}, head_size});
  const int64_t heads = extent_at(k, 1) + (call.has("q") ? extent_at(call.tensor("q"), 1) : 0);
  if (heads > kMostHeads || tokens.extent * heads > kMostTokens)
    refuse("rope: {} tokens of {} heads are too many; split the batch", tokens.extent, heads);

  check_angles(problem, call, k);
  check_cache(problem, call, k);
  if (!problem.norm) check_left_out(call, {"q_weight", "k_weight"}, "the problem has no norm");
  if (!call.has("q")) check_left_out(call, {"q_weight"}, "q is not");
  check_if_given(call, "q_weight", {problem.dtype}, {head_size});
  check_if_given(call, "k_weight", {problem.dtype}, {head_size});
  check_aligned_rows(call, {"q", "k", "v", "cos", "sin", "k_cache", "v_cache"});
  call.magnitude("epsilon", 0);
  if (!problem.norm && !call.has("cos") && !call.has("k_cache"))
    refuse("rope: there is nothing to do; give cos and sin, a cache or a norm");

  for (const std::string_view name : {"q", "k", "k_cache", "v_cache"}) {
    if (call.has(name)) check_distinct("rope", name, call.tensor(name));
  }
  call.check_outputs({"q", "k", "k_cache", "v_cache"});
}

RopeParams params_of(const Call& call) {
  const Tensor& k = call.tensor("k");
  RopeParams params{};
  params.q = heads_of(call, "q");
  params.k = heads_of(call, "k");
  params.v = heads_of(call, "v");
  params.keys = cached_heads_of(call, "k_cache", "k_scale");
  params.values = cached_heads_of(call, "v_cache", "v_scale");
  params.positions = indices_of(call, "positions");
  params.slots = indices_of(call, "slots");
  params.q_weight = address_of(call, "q_weight");
  params.k_weight = address_of(call, "k_weight");
  if (call.has("cos")) {
    const Tensor& cos = call.tensor("cos");
    params.cos = cos.data();
    params.sin = address_of(call, "sin");
    params.cos_pitch = stride_at(cos, 1);
    params.sin_pitch = stride_at(call.tensor("sin"), 1);
    params.last_position = extent_at(cos, 1) - 1;
    params.rotated = static_cast<int>(2 * extent_at(cos, 0));
    params.angles_are_f32 = cos.dtype() == DType::f32;
  }
  if (call.has("k_cache")) {
    const Tensor& cache = call.tensor("k_cache");
    params.slot_count = extent_at(cache, 3) * extent_at(cache, 2);
    params.page_size = static_cast<int>(extent_at(cache, 2));
  }
  params.tokens = static_cast<int>(extent_at(k, 2));
  params.q_end = heads_in(call, "q");
  params.k_end = params.q_end + heads_in(call, "k");
  params.v_end = params.k_end + heads_in(call, "v");
  params.head_size = static_cast<int>(extent_at(k, 0));
  params.log_lanes = static_cast<int>(std::bit_width(params.head_size / kRopeColumns - 1U));
  params.parts = ceil_div(params.v_end, kRopeHeads * (kRopeThreads >> params.log_lanes));
  params.epsilon = call.magnitude("epsilon", RopeArgs().epsilon);
  params.releases_early = call.options.constant_weights;
  return params;
}

}  // namespace tilejit::rope
