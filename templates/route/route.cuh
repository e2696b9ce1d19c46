#pragma once

// Generated above: T and kIsSoftmax.

#include "number/convert.cuh"
#include "ptx/overlap.cuh"
#include "ptx/warp.cuh"
#include "route/params.cuh"

constexpr u32 kMinusInfinity = 0xff800000;

// A merit is an integer that compares as its number does, with NaN as −∞. Zero is below them all,
// and marks an expert that cannot be chosen.
TJ_DEVICE u32 merit_of(f32 number) {
  const u32 bits = isnan(number) ? kMinusInfinity : bit_cast<u32>(__fadd_rn(number, 0));
  return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
}

TJ_DEVICE f32 number_of(u32 merit) {
  return bit_cast<f32>(merit >> 31 != 0 ? merit & ~(1U << 31) : ~merit);
}

// One token, which a warp routes.
class Token {
 public:
  TJ_DEVICE Token(const RouteParams& p, i64 index, u32* merits)
      : p_(p),
        index_(index),
        logits_(static_cast<const T*>(p.logits) + index * p.logit_pitch),
        merits_(merits) {}

  TJ_DEVICE void route() {
    if (kIsSoftmax) find_denominator();
    rate_experts();
    if (p_.groups > 1) drop_groups();

    int expert = 0;
    for (int i = 0; i < p_.top_k; ++i) {
      const int best = take_best();
      if (lane_index() == i) expert = best;
    }
    store(expert);
  }

 private:
  TJ_DEVICE f32 logit(int expert) const {
    return fmaxf(convert<f32>(logits_[expert]), bit_cast<f32>(kMinusInfinity));
  }

  TJ_DEVICE f32 score(int expert) const {
    return kIsSoftmax ? expf(logit(expert) - most_) / total_ : 1 / (1 + expf(-logit(expert)));
  }

  TJ_DEVICE void find_denominator() {
    f32 most = -3.4e38F;
#pragma unroll 4
    for (int i = lane_index(); i < p_.experts; i += 32) most = fmaxf(most, logit(i));
    most_ = largest_among<32>(most);
    f32 total = 0;
#pragma unroll 4
    for (int i = lane_index(); i < p_.experts; i += 32) total += expf(logit(i) - most_);
    total_ = fmaxf(sum_among(32, total), 1);
  }

  // With no bias, logits are in the order of their scores, and have no ties made by rounding.
  TJ_DEVICE void rate_experts() const {
#pragma unroll 4
    for (int i = lane_index(); i < p_.experts; i += 32) {
      if (p_.bias == nullptr) {
        merits_[i] = merit_of(logit(i));
      } else {
        const f32 bias = p_.bias_is_f32 ? static_cast<const f32*>(p_.bias)[i]
                                        : convert<f32>(static_cast<const T*>(p_.bias)[i]);
        merits_[i] = merit_of(__fadd_rn(score(i), bias));
      }
    }
  }

  // A lane rates a group: with a bias by its best two experts, and otherwise by its best.
  TJ_DEVICE void drop_groups() const {
    const int size = p_.experts / p_.groups;
    __syncwarp();
    u32 merit = 0;
    if (lane_index() < p_.groups) {
      u32 second = 0;
      for (int i = 0; i < size; ++i) {
        // Lanes start at different experts, to read different banks.
        const u32 next = merits_[lane_index() * size + (i + lane_index()) % size];
        second = max(second, min(merit, next));
        merit = max(merit, next);
      }
      if (p_.bias != nullptr && size > 1) merit = merit_of(number_of(merit) + number_of(second));
    }
    int better = 0;
    for (int group = 0; group < p_.groups; ++group) {
      const u32 other = from_lane(merit, group);
      better += other > merit || (other == merit && group < lane_index()) ? 1 : 0;
    }
    const u32 kept = __ballot_sync(~0U, better < p_.top_groups);
    __syncwarp();
    for (int i = lane_index(); i < p_.experts; i += 32) {
      if ((kept >> i / size & 1) == 0) merits_[i] = 0;
    }
  }

  // A lane reads and writes only the merits that it made.
  TJ_DEVICE int take_best() const {
    u32 merit = 0;
    int expert = 0;
#pragma unroll 4
    for (int i = lane_index(); i < p_.experts; i += 32) {
      if (merits_[i] > merit) expert = i;
      merit = max(merit, merits_[i]);
    }
    const u32 best = __reduce_max_sync(~0U, merit);
    expert = __reduce_min_sync(~0U, merit == best ? expert : p_.experts);
    if (expert % 32 == lane_index()) merits_[expert] = 0;
    return expert;
  }

  // Lane i has the token's choice i.
  TJ_DEVICE void store(int expert) const {
    const bool is_there = lane_index() < p_.top_k;
    f32 weight = is_there ? score(expert) : 0;
    if (p_.renormalizes) {
      const f32 sum = sum_among(32, weight);
      weight = sum == 0 ? 0 : weight / sum;
    }
    if (!is_there) return;
    p_.weights[index_ * p_.weight_pitch + lane_index()] = weight * p_.scale;
    const i64 at = index_ * p_.id_pitch + lane_index();
    if (p_.ids_are_i64) {
      static_cast<i64*>(p_.ids)[at] = expert;
    } else {
      static_cast<i32*>(p_.ids)[at] = expert;
    }
  }

  const RouteParams& p_;
  i64 index_;
  const T* logits_;
  u32* merits_;
  f32 most_ = 0;
  f32 total_ = 1;
};

TJ_DEVICE void route_tokens(const RouteParams& p) {
  __shared__ u32 merits[kRouteWarps][kMostRoutedExperts];
  take_turn(p.releases_early);
  for (i64 token = i64{blockIdx.x} * kRouteWarps + warp_index(); token < p.tokens;
       token += i64{gridDim.x} * kRouteWarps)
    Token(p, token, merits[warp_index()]).route();
}
