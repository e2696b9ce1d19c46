#include <algorithm>
#include <numeric>
#include <random>

#include "codegen/base/arithmetic.hpp"
#include "verify/data.hpp"
#include "verify/layer_checks.hpp"
#include "verify/trials.hpp"

namespace tilejit::verify {
namespace {

constexpr int kPageSize = 16;

Rotation normal_rotation(DType dtype, const Coord& shape, int copies, uint64_t seed) {
  const Rotation all(dtype, shape, copies);
  fill(all.all(), Normal{seed});
  return all;
}

Rotation table_of(const Coord& shape, const std::vector<int32_t>& entries) {
  const Rotation table(DType::i32, shape, 1);
  Buffer::copy(table.all().data(), entries.data(), entries.size() * sizeof(int32_t));
  return table;
}

std::vector<int32_t> shuffled_pages(int64_t count) {
  std::vector<int32_t> pages(count);
  std::iota(pages.begin(), pages.end(), 0);
  std::ranges::shuffle(pages, std::mt19937_64(1));
  return pages;
}

}  // namespace

Trial<NormArgs> norm_trial(const Norm& problem, const Coord& shape, bool has_residual) {
  std::vector<int64_t> groups(shape.begin(), shape.end());
  const int64_t columns = groups.back();
  groups.back() = problem.scaling == Scaling::block ? ceil_div(columns, 128) : 1;
  const DType out_dtype = problem.scaling ? DType::e4m3 : problem.dtype;
  const int64_t bytes = shape.product() * (size_of(out_dtype) + (has_residual ? 6 : 2));
  const int copies = copies_to_rotate(bytes);
  const Rotation in = normal_rotation(problem.dtype, shape, copies, 1);
  const Rotation residual = normal_rotation(problem.dtype, shape, copies, 2);
  const Rotation weight = normal_rotation(problem.dtype, {columns}, 1, 3);
  const Rotation out(out_dtype, shape, copies);
  const Rotation scales(DType::f32, Coord(groups), copies);
  const auto args = [=](int copy) {
    return NormArgs{.in = in.at(copy),
                    .out = out.at(copy),
                    .weight = weight.at(0),
                    .residual = has_residual ? residual.at(copy) : Tensor(),
                    .scales = problem.scaling ? scales.at(copy) : Tensor()};
  };
  return {copies, bytes, args, [=](const auto& call) {
            spoil(out.all());
            return check_norm(problem, args(0), [&] { call(args(0)); });
          }};
}

Trial<RouteArgs> route_trial(const Route& problem, int64_t tokens, int64_t experts, int64_t top_k) {
  const int64_t bytes = tokens * (experts * size_of(problem.dtype) + top_k * 8);
  const int copies = copies_to_rotate(bytes);
  const Rotation logits = normal_rotation(problem.dtype, {tokens, experts}, copies, 1);
  const Rotation ids(DType::i32, {tokens, top_k}, copies);
  const Rotation weights(DType::f32, {tokens, top_k}, copies);
  const auto args = [=](int copy) {
    return RouteArgs{.logits = logits.at(copy),
                     .expert_ids = ids.at(copy),
                     .router_weights = weights.at(copy),
                     .renormalize = true};
  };
  return {copies, bytes, args, [=](const auto& call) {
            spoil(ids.all());
            spoil(weights.all());
            return check_route(problem, args(0), [&] { call(args(0)); });
          }};
}

Trial<RopeArgs> rope_trial(const Rope& problem, const Schema<Rope>::Example& sizes) {
  const int64_t tokens = sizes.tokens.value_or(1);
  const int64_t head = sizes.head_size;
  const int64_t pitch = (sizes.heads + 2 * sizes.kv_heads) * head;
  const DType cache_dtype = problem.cache_dtype.value_or(problem.dtype);
  const int64_t bytes = tokens * (2 * pitch + 2 * head * (sizes.heads + sizes.kv_heads) +
                                  2 * head * sizes.kv_heads * size_of(cache_dtype));
  const int copies = copies_to_rotate(bytes);
  const std::vector<int32_t> pages = shuffled_pages(ceil_div(tokens, kPageSize));
  std::vector<int32_t> places(tokens);
  for (int32_t i = 0; i < tokens; ++i) places[i] = pages[i / kPageSize] * kPageSize + i % kPageSize;

  const Coord cache_shape = {std::ssize(pages), kPageSize, sizes.kv_heads, head};
  const Rotation keys(cache_dtype, cache_shape, copies);
  const Rotation values(cache_dtype, cache_shape, copies);
  const Rotation qkv = normal_rotation(problem.dtype, {tokens, pitch}, copies, 1);
  const Rotation slots = table_of({tokens}, places);
  // Repeated calls shrink the heads, and so never overflow.
  const Rotation angles(DType::f32, {tokens, head / 2}, 2);
  fill(angles.all(), Uniform{2, -0.7, 0.7});
  const Rotation weights = normal_rotation(problem.dtype, {head}, 2, 3);
  const auto args = [=](int copy) {
    const auto heads = [&](int64_t first, int64_t count) {
      return Tensor(static_cast<uint16_t*>(qkv.at(copy).data()) + first * head, problem.dtype,
                    {tokens, count, head}, {pitch, head, 1});
    };
    return RopeArgs{.q = heads(0, sizes.heads),
                    .k = heads(sizes.heads, sizes.kv_heads),
                    .v = heads(sizes.heads + sizes.kv_heads, sizes.kv_heads),
                    .cos = angles.at(0),
                    .sin = angles.at(1),
                    .k_cache = keys.at(copy),
                    .v_cache = values.at(copy),
                    .slots = slots.at(0),
                    .q_weight = problem.norm ? weights.at(0) : Tensor(),
                    .k_weight = problem.norm ? weights.at(1) : Tensor()};
  };
  return {copies, bytes, args, [=](const auto& call) {
            spoil(keys.all());
            spoil(values.all());
            return check_rope(problem, args(0), [&] { call(args(0)); });
          }};
}

Trial<AttentionArgs> attention_trial(const Runtime& runtime, const Attention& problem,
                                     const Schema<Attention>::Example& sizes) {
  const int context = sizes.context.value_or(sizes.queries);
  const int64_t pages = ceil_div(context, kPageSize);
  const DType cache_dtype = problem.cache_dtype.value_or(problem.dtype);
  const Coord q_shape = {int64_t{sizes.batch} * sizes.queries, sizes.heads, problem.head_size};
  const Coord cache_shape = {sizes.batch * pages, kPageSize, sizes.kv_heads, problem.head_size};
  const int64_t bytes = 2 * cache_shape.product() * size_of(cache_dtype) + 4 * q_shape.product();
  const int copies = copies_to_rotate(bytes);
  const Rotation q = normal_rotation(problem.dtype, q_shape, copies, 1);
  const Rotation keys = normal_rotation(cache_dtype, cache_shape, copies, 2);
  const Rotation values = normal_rotation(cache_dtype, cache_shape, copies, 3);
  const Rotation out(problem.dtype, q_shape, copies);
  const Rotation lengths = table_of({sizes.batch}, std::vector(sizes.batch, context));
  const Rotation table = table_of({sizes.batch, pages}, shuffled_pages(sizes.batch * pages));
  const auto without_workspace = [=](int copy) {
    return AttentionArgs{.q = q.at(copy),
                         .k_cache = keys.at(copy),
                         .v_cache = values.at(copy),
                         .out = out.at(copy),
                         .lengths = lengths.at(0),
                         .page_table = table.at(0)};
  };
  const Buffer workspace(runtime.plan(problem).workspace_bytes(without_workspace(0)));
  const auto args = [=](int copy) {
    AttentionArgs all = without_workspace(copy);
    all.workspace = bytes_of(workspace);
    return all;
  };
  return {copies, bytes, args, [=](const auto& call) {
            spoil(out.all());
            return check_attention(problem, args(0), [&] { call(args(0)); });
          }};
}

}  // namespace tilejit::verify
