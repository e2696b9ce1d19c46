#pragma once

// A thread has two segments of a head, which hold both columns of each of its eight pairs. It takes
// the same columns of a few heads, so that it reads their angles once.
//
// Generated above: T and Cached; kPairsAreAdjacent; kHasNorm and kWeightOffset.

#include "heads/heads.cuh"
#include "ptx/overlap.cuh"
#include "ptx/warp.cuh"
#include "rope/params.cuh"
#include "tile/segment.cuh"

constexpr int kPairs = kRopeColumns / 2;
constexpr int kBlocksAhead = 400;

using Values = f32[kRopeColumns];

TJ_DEVICE i64 index_at(const Indices& indices, int token) {
  return indices.are_i64 ? static_cast<const i64*>(indices.data)[token]
                         : static_cast<const i32*>(indices.data)[token];
}

// Which columns of a head a thread has.
struct Columns {
  TJ_DEVICE explicit Columns(const RopeParams& p)
      : lane(threadIdx.x & ((1 << p.log_lanes) - 1)),
        are_there(lane * kRopeColumns < p.head_size),
        are_rotated(lane * kRopeColumns < p.rotated) {
    const bool are_apart = are_rotated && !kPairsAreAdjacent;
    starts[0] = lane * (are_apart ? kPairs : kRopeColumns);
    starts[1] = starts[0] + (are_apart ? p.rotated / 2 : kPairs);
  }

  int lane;
  bool are_there;
  bool are_rotated;
  int starts[2];
};

// A thread's columns of one head, as they are stored. A null head reads as zeros.
template <class Element, bool IsAligned = true>
class HeadPart {
 public:
  using Half = Segment<Element, kPairs, IsAligned>;

  TJ_DEVICE void load(const Element* head, const Columns& columns) {
#pragma unroll
    for (int i = 0; i < 2; ++i)
      segments_[i].load(head + columns.starts[i],
                        head != nullptr && columns.are_there ? kPairs : 0);
  }

  TJ_DEVICE void store(Element* head, const Columns& columns) const {
    if (!columns.are_there) return;
#pragma unroll
    for (int i = 0; i < 2; ++i) segments_[i].store(head + columns.starts[i], kPairs);
  }

  TJ_DEVICE f32 operator[](int i) const { return segments_[i / kPairs][i % kPairs]; }

  TJ_DEVICE void set(const Values& values) {
    const auto halves = bit_cast<Elements<f32[kPairs], 2>>(values);
#pragma unroll
    for (int i = 0; i < 2; ++i) segments_[i] = Half::rounded(halves.at[i]);
  }

 private:
  Half segments_[2];
};

class Angles {
 public:
  TJ_DEVICE Angles(const RopeParams& p, int token, const Columns& columns) {
    if (!columns.are_rotated) return;
    const i64 position = p.positions.data == nullptr ? token : index_at(p.positions, token);
    const i64 row = min(max(position, i64{0}), p.last_position);
    if (p.angles_are_f32) {
      load<f32>(p, row, columns.lane * kPairs);
    } else {
      load<T>(p, row, columns.lane * kPairs);
    }
  }

  TJ_DEVICE void rotate(Values& values) const {
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      f32& x = values[kPairsAreAdjacent ? 2 * i : i];
      f32& y = values[kPairsAreAdjacent ? 2 * i + 1 : i + kPairs];
      const f32 turned = __fmaf_rn(x, cos_[i], -__fmul_rn(y, sin_[i]));
      y = __fmaf_rn(y, cos_[i], __fmul_rn(x, sin_[i]));
      x = turned;
    }
  }

 private:
  template <class Element>
  TJ_DEVICE void load(const RopeParams& p, i64 row, int column) {
    Segment<Element, kPairs, /*IsAligned=*/true> cos;
    Segment<Element, kPairs, /*IsAligned=*/true> sin;
    cos.load(static_cast<const Element*>(p.cos) + row * p.cos_pitch + column, kPairs);
    sin.load(static_cast<const Element*>(p.sin) + row * p.sin_pitch + column, kPairs);
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      cos_[i] = cos[i];
      sin_[i] = sin[i];
    }
  }

  f32 cos_[kPairs] = {};
  f32 sin_[kPairs] = {};
};

// The inverse of a head's root mean square. The whole warp calls it.
TJ_DEVICE f32 factor_of(const RopeParams& p, const HeadPart<T>& part) {
  f32 sum = 0;
#pragma unroll
  for (int i = 0; i < kRopeColumns; ++i) sum = __fmaf_rn(part[i], part[i], sum);
  const f32 mean = __fdividef(sum_among(1 << p.log_lanes, sum), p.head_size);
  return rsqrtf(__fadd_rn(mean, p.epsilon));
}

TJ_DEVICE void normalise(Values& values, f32 factor, const void* weight, const Columns& columns) {
#pragma unroll
  for (f32& value : values) value = __fmul_rn(value, factor);
  if (weight == nullptr) return;
  HeadPart<T, /*IsAligned=*/false> weights;
  weights.load(static_cast<const T*>(weight), columns);
#pragma unroll
  for (int i = 0; i < kRopeColumns; ++i)
    values[i] = __fmul_rn(values[i], weights[i] + kWeightOffset);
}

TJ_DEVICE void write_to_cache(const RopeParams& p, i64 slot, int number, const HeadPart<T>& part,
                              const Columns& columns) {
  if (slot < 0 || slot >= p.slot_count || number < p.q_end || number >= p.v_end) return;
  const bool is_key = number < p.k_end;
  const CachedHeads& cache = is_key ? p.keys : p.values;
  const int head = number - (is_key ? p.q_end : p.k_end);
  const u32 page = u32(slot) / p.page_size;
  Cached* to = head_of<Cached>(cache, page, u32(slot) - page * p.page_size, head);
  if constexpr (is_fp8<Cached>) {
    const f32 factor = __frcp_rn(scale_of(cache, head));
    Values values;
#pragma unroll
    for (int i = 0; i < kRopeColumns; ++i) values[i] = __fmul_rn(part[i], factor);
    HeadPart<Cached> scaled;
    scaled.set(values);
    scaled.store(to, columns);
  } else {
    part.store(reinterpret_cast<T*>(to), columns);
  }
}

// Null past the last.
TJ_DEVICE T* head_numbered(const RopeParams& p, int token, int number) {
  if (number < p.q_end) return head_of<T>(p.q, token, number);
  if (number < p.k_end) return head_of<T>(p.k, token, number - p.q_end);
  return number < p.v_end ? head_of<T>(p.v, token, number - p.k_end) : nullptr;
}

// A block spends much of its life computing, and too few fit an SM to keep memory busy meanwhile.
// So it has L2 fetch the heads of a block that will start soon, once its own loads are on their
// way.
TJ_DEVICE void prefetch_heads(const RopeParams& p, int token, int first, int step, u32 lane) {
  if (token >= p.tokens || lane % 4 != 0 || lane * kRopeColumns >= p.head_size) return;
#pragma unroll
  for (int i = 0; i < kRopeHeads; ++i) {
    if (const T* head = head_numbered(p, token, first + i * step))
      prefetch_into_l2(head + lane * kRopeColumns);
  }
}

TJ_DEVICE void rotate_heads(const RopeParams& p, int token, int part) {
  const Columns columns(p);
  const int step = kRopeThreads >> p.log_lanes;
  const int first = part * kRopeHeads * step + (threadIdx.x >> p.log_lanes);
  const i64 slot = p.slots.data == nullptr ? -1 : index_at(p.slots, token);
  HeadPart<T> heads[kRopeHeads];
#pragma unroll
  for (int i = 0; i < kRopeHeads; ++i)
    heads[i].load(head_numbered(p, token, first + i * step), columns);
  const Angles angles(p, token, columns);
  if (kHasNorm) prefetch_heads(p, token + kBlocksAhead / p.parts, first, step, columns.lane);

#pragma unroll
  for (int i = 0; i < kRopeHeads; ++i) {
    const int number = first + i * step;
    const f32 factor = kHasNorm ? factor_of(p, heads[i]) : 1;
    if (number < p.k_end && (kHasNorm || columns.are_rotated)) {
      Values values;
#pragma unroll
      for (int j = 0; j < kRopeColumns; ++j) values[j] = heads[i][j];
      if (kHasNorm) normalise(values, factor, number < p.q_end ? p.q_weight : p.k_weight, columns);
      if (columns.are_rotated) angles.rotate(values);
      heads[i].set(values);
      heads[i].store(head_numbered(p, token, number), columns);
    }
    write_to_cache(p, slot, number, heads[i], columns);
  }
}

TJ_DEVICE void rope(const RopeParams& p) {
  take_turn(p.releases_early);
  for (u32 unit = blockIdx.x; unit < p.tokens * p.parts; unit += gridDim.x)
    rotate_heads(p, unit / p.parts, unit % p.parts);
}
