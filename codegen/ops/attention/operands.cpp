#include "codegen/ops/attention/operands.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/heads.hpp"
#include "codegen/base/shapes.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/attention/specs.hpp"

namespace tilejit::attention {
namespace {

/// A sequence whose partials do not fit is not split, which is slower but gives the same bits.
constexpr int64_t kMostWorkspace = 64 << 20;

int64_t bytes_of_partial(int64_t head_size) {
  return head_size * int64_t{sizeof(float)} + int64_t{sizeof(Logits)};
}

void check_tables(const Call& call, const Sizes& sizes) {
  const Dimension sequences = {"sequences", sizes.sequences};
  shaped_rows(call, "lengths", {DType::i32}, {sequences});
  check_if_given(call, "padding", {DType::i32}, {sequences});
  check_if_given(call, "starts", {DType::i32}, {{"sequences + 1", sizes.sequences + 1}});
  check_if_given(call, "page_table", {DType::i32}, {sequences, {"pages of a sequence"}});
  if (!call.has("starts") &&
      (sizes.sequences == 0 ? sizes.tokens : sizes.tokens % sizes.sequences) != 0) {
    refuse("attention: q has {} tokens, which {} sequences cannot share equally; give starts",
           sizes.tokens, sizes.sequences);
  }
  const int64_t pages = extent_at(call.tensor("k_cache"), 3);
  if (!call.has("page_table") && pages < sizes.sequences) {
    refuse("attention: k_cache has {} pages, but with no page_table each of {} sequences needs one",
           pages, sizes.sequences);
  }
}

float scale_of(const Call& call, const Sizes& sizes) {
  return call.magnitude("scale", 1 / std::sqrt(double(sizes.head_size)));
}

void check_numbers(const Call& call, const Sizes& sizes) {
  if (scale_of(call, sizes) == 0) refuse("attention: scale is 0, but must be positive");
  if (const int64_t window = call.integer("window", 0); window < 0)
    refuse("attention: window is {}, but must be 1 or more, or 0 for none", window);
  call.magnitude("soft_cap", 0);
  call.flag("causal", true);
}

}  // namespace

Sizes::Sizes(const Attention& problem, const Call& call) : head_size(problem.head_size) {
  for (const std::string_view name : {"q", "k_cache", "lengths", "page_table"}) {
    if (call.has(name)) check_extents("attention", name, call.tensor(name));
  }
  const Tensor& q = call.tensor("q");
  const Tensor& cache = call.tensor("k_cache");
  tokens = extent_at(q, 2);
  heads = extent_at(q, 1);
  kv_heads = extent_at(cache, 1);
  sequences = extent_at(call.tensor("lengths"), 0);
  if (heads == 0 || kv_heads == 0 || heads % kv_heads != 0) {
    refuse("attention: q has {} heads, but must have a positive multiple of k_cache's {}", heads,
           kv_heads);
  }
  const int64_t pages = call.has("page_table") ? extent_at(call.tensor("page_table"), 0) : 1;
  capacity = checked_multiply(pages, extent_at(cache, 2));
  spans = ceil_div(capacity, span_of(problem, /*is_hopper=*/false));
  if (tokens * heads > kMostTokens || capacity > kMostTokens ||
      double(sequences) * double(kv_heads) * double(spans + 1) > 4.0 * kMostTokens) {
    refuse(
        "attention: {} sequences of {} slots, with {} tokens of {} heads, are too many; "
        "split the batch",
        sequences, capacity, tokens, heads);
  }
}

int64_t Sizes::partials() const {
  if (spans <= kUnsplitSpans) return 0;
  const int64_t rows = std::min(tokens * heads, sequences * kv_heads * kMostTileRows);
  return std::min(rows * spans, kMostWorkspace / bytes_of_partial(head_size));
}

int64_t Sizes::workspace_bytes() const { return partials() * bytes_of_partial(head_size); }

void check_operands(const Attention& problem, const Call& call) {
  call.allow_only({"q", "k_cache", "v_cache", "out", "lengths", "starts", "page_table", "padding",
                   "sinks", "k_scale", "v_scale", "scale", "causal", "window", "soft_cap",
                   "workspace"});
  const Dimension head_size = {"head_size", problem.head_size};
  shaped_rows(call, "q", {problem.dtype}, {{"tokens"}, {"heads"}, head_size});
  checked_cache(call, problem.cache_dtype.value_or(problem.dtype), Dimension::kAny,
                problem.head_size);
  shaped_rows(call, "lengths", {DType::i32}, {{"sequences"}});
  const Sizes sizes(problem, call);
  const Dimension heads = {"heads", sizes.heads};
  const Tensor& out =
      shaped_rows(call, "out", {problem.dtype}, {{"tokens", sizes.tokens}, heads, head_size});
  check_if_given(call, "sinks", {DType::f32, problem.dtype}, {heads});
  check_aligned_rows(call, {"q", "k_cache", "v_cache", "out"});
  check_tables(call, sizes);
  check_numbers(call, sizes);
  check_distinct("attention", "out", out);
  call.check_outputs({"out"});
  call.check_workspace(sizes.workspace_bytes());
}

AttentionParams params_of(const Call& call, const Sizes& sizes) {
  constexpr int64_t kAnyDistance = 2 * kMostTokens;
  const Tensor& cache = call.tensor("k_cache");
  const int64_t window = call.integer("window", 0);
  const auto reach = int(window == 0 ? kAnyDistance : std::min(window - 1, kAnyDistance));
  AttentionParams params{};
  params.q = heads_of(call, "q");
  params.out = heads_of(call, "out");
  params.keys = cached_heads_of(call, "k_cache", "k_scale");
  params.values = cached_heads_of(call, "v_cache", "v_scale");
  params.lengths = address_of<int>(call, "lengths");
  params.starts = address_of<int>(call, "starts");
  params.padding = address_of<int>(call, "padding");
  params.page_table = address_of<int>(call, "page_table");
  params.table_pitch = call.has("page_table") ? stride_at(call.tensor("page_table"), 1) : 0;
  params.sinks = address_of(call, "sinks");
  params.tokens = int(sizes.tokens);
  params.sequences = int(sizes.sequences);
  params.queries_each = int(sizes.tokens / sizes.sequences);
  params.kv_heads = int(sizes.kv_heads);
  params.group = int(sizes.heads / sizes.kv_heads);
  params.pages = int(extent_at(cache, 3));
  params.page_size = int(extent_at(cache, 2));
  params.capacity = int(sizes.capacity);
  params.behind = reach;
  params.ahead = call.flag("causal", true) ? 0 : reach;
  params.scale = scale_of(call, sizes);
  params.soft_cap = call.magnitude("soft_cap", 0);
  params.sinks_are_f32 = has_dtype(call, "sinks", DType::f32);
  return params;
}

}  // namespace tilejit::attention
