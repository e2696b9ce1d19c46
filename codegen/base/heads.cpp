#include "codegen/base/heads.hpp"

#include "codegen/base/refuse.hpp"
#include "codegen/base/shapes.hpp"
#include "codegen/base/views.hpp"

namespace tilejit {

void check_cache_dtype(std::string_view op, DType dtype, std::optional<DType> cache_dtype) {
  if (cache_dtype && cache_dtype != dtype && cache_dtype != DType::e4m3) {
    refuse("{}: cache_dtype is {}, but must be {} or e4m3", op, name_of(*cache_dtype),
           name_of(dtype));
  }
}

const Tensor& checked_cache(const Call& call, DType dtype, int64_t kv_heads, int64_t head_size) {
  const Tensor& keys =
      shaped_rows(call, "k_cache", {dtype},
                  {{"pages"}, {"page_size"}, {"kv_heads", kv_heads}, {"head_size", head_size}});
  const int64_t pages = extent_at(keys, 3);
  const int64_t page_size = extent_at(keys, 2);
  const int64_t heads = extent_at(keys, 1);
  shaped_rows(
      call, "v_cache", {dtype},
      {{"pages", pages}, {"page_size", page_size}, {"kv_heads", heads}, {"head_size", head_size}});
  if (pages > kMostTokens || page_size > kMostTokens || page_size == 0 || heads == 0) {
    refuse("{}: k_cache is {}, but must have a head, and up to 2^28 pages of 1 to 2^28 slots",
           call.op, describe(keys));
  }
  if (dtype != DType::e4m3) check_left_out(call, {"k_scale", "v_scale"}, "the cache is not e4m3");
  for (const std::string_view name : {"k_scale", "v_scale"}) {
    if (call.has(name) && element_count(call.tensor(name, DType::f32)) != 1)
      shaped(call, name, {DType::f32}, {{"kv_heads", heads}});
  }
  return keys;
}

Heads heads_of(const Call& call, std::string_view name) {
  if (!call.has(name)) return {};
  const Tensor& heads = call.tensor(name);
  return {heads.data(), stride_at(heads, 2), stride_at(heads, 1)};
}

CachedHeads cached_heads_of(const Call& call, std::string_view name, std::string_view scale_name) {
  if (!call.has(name)) return {};
  const Tensor& cache = call.tensor(name);
  return {.data = cache.data(),
          .page_stride = stride_at(cache, 3),
          .slot_stride = stride_at(cache, 2),
          .head_stride = stride_at(cache, 1),
          .scales = address_of<float>(call, scale_name),
          .scale_stride = call.has(scale_name) ? stride_at(call.tensor(scale_name), 0) : 0};
}

}  // namespace tilejit
