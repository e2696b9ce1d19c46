#include "codegen/ops/copy/walk.hpp"

#include <algorithm>
#include <bit>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"

namespace tilejit::copy {
namespace {

/// With a dimension shorter than this, a transpose tile would be mostly empty, and copying strided
/// elements through the caches is fast enough.
constexpr int64_t kShortestTransposed = 16;

/// Orders the dimensions as `dst` lies in memory, and merges those that continue each other in
/// both.
Walk coalesced_walk(const Tensor& src, const Tensor& dst) {
  Walk walk = {.from = src.data(), .to = dst.data()};
  llvm::SmallVector<Dimension, kMaxRank> all;
  for (int i = 0; i < dst.rank(); ++i) {
    Dimension next = {extent_at(dst, i), stride_at(src, i), stride_at(dst, i)};
    if (next.to_stride < 0) {
      walk.from_start += (next.extent - 1) * next.from_stride;
      walk.to_start += (next.extent - 1) * next.to_stride;
      next = {next.extent, -next.from_stride, -next.to_stride};
    }
    if (next.extent > 1) all.push_back(next);
  }
  std::ranges::sort(all, {}, &Dimension::to_stride);
  for (const Dimension& next : all) {
    Dimension* last = walk.dimensions.empty() ? nullptr : &walk.dimensions.back();
    if (last != nullptr && next.from_stride == last->extent * last->from_stride &&
        next.to_stride == last->extent * last->to_stride) {
      last->extent *= next.extent;
    } else {
      walk.dimensions.push_back(next);
    }
  }
  if (walk.dimensions.empty()) walk.dimensions.push_back({1, 1, 1});
  return walk;
}

/// Whether every line of both tensors starts at a multiple of the longest run.
bool has_aligned_lines(const Walk& walk, const Types& types) {
  auto starts = (reinterpret_cast<uintptr_t>(walk.from) / size_of(types.from) + walk.from_start) |
                (reinterpret_cast<uintptr_t>(walk.to) / size_of(types.to) + walk.to_start);
  const size_t to_line = is_transpose(walk.kernel) ? 1 : 0;
  for (size_t i = 0; i < walk.dimensions.size(); ++i) {
    if (i != 0) starts |= walk.dimensions[i].from_stride;
    if (i != to_line) starts |= walk.dimensions[i].to_stride;
  }
  return starts % types.longest_run() == 0;
}

}  // namespace

Walk plan_walk(const Tensor& src, const Tensor& dst, const Types& types) {
  Walk walk = coalesced_walk(src, dst);
  const Dimension& inner = walk.dimensions.front();
  if (inner.to_stride != 1) return walk;
  if (inner.from_stride == 1) {
    if (inner.extent >= types.longest_run() && has_aligned_lines(walk, types))
      walk.kernel = Kernel::runs;
    return walk;
  }
  const auto along = std::ranges::find(walk.dimensions, 1, &Dimension::from_stride);
  if (along != walk.dimensions.end() &&
      std::min(along->extent, inner.extent) >= kShortestTransposed) {
    std::rotate(walk.dimensions.begin(), along, along + 1);
    walk.kernel = Kernel::transpose_elements;
    const int64_t lengths = walk.dimensions[0].extent | walk.dimensions[1].extent;
    if (lengths % types.longest_run() == 0 && has_aligned_lines(walk, types))
      walk.kernel = Kernel::transpose_runs;
  }
  return walk;
}

CopyParams params_of(const Walk& walk, int64_t first_length, int64_t second_length) {
  __extension__ using Wide = unsigned __int128;
  CopyParams params{};
  params.from = walk.from;
  params.to = walk.to;
  params.from_start = walk.from_start;
  params.to_start = walk.to_start;
  params.units = 1;
  for (const auto [extent, from_stride, to_stride] : walk.dimensions) {
    const int i = params.rank++;
    const int64_t length = i == 0 ? first_length : i == 1 ? second_length : 1;
    const int64_t units = ceil_div(extent, length);
    const auto shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(units - 1)));
    const auto reciprocal = static_cast<uint64_t>(((Wide{1} << (63 + shift)) + units - 1) / units);
    params.dimensions[i] = {units, reciprocal, length * from_stride, length * to_stride, shift};
    params.units *= units;
    if (i < 2) params.lengths[i] = extent;
    if (i == 0) params.to_pitch = to_stride;
    if (i == 1) params.from_pitch = from_stride;
  }
  return params;
}

}  // namespace tilejit::copy
