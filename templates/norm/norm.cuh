#pragma once

// Generated above: T; kIsCentred and kWeightOffset, which tell the kinds of norm apart;
// kHasRowScales and kHasBlockScales; and kIsAligned.

#include "norm/params.cuh"
#include "ptx/overlap.cuh"
#include "quantize/segments.cuh"
#include "tile/over_block.cuh"

using Piece = Segment<T, kNormColumns, kIsAligned>;

// The part of a row that one thread has.
class RowPart {
 public:
  TJ_DEVICE RowPart(const NormParams& p, i64 number)
      : p_(p),
        batch_(p.batch == 1 ? 0 : number / p.rows),
        row_(number - batch_ * p.rows),
        first_((p.width > 32 ? threadIdx.x : threadIdx.x & (p.width - 1)) * kNormColumns),
        columns_(number < p.batch * p.rows ? p.columns : 0) {}

  TJ_DEVICE void normalise() {
    load(pieces_, start_of<T>(p_.in));
    if (p_.residual.data != nullptr) add_residual();
    Piece weights[kNormSegments] = {};
    if (p_.weight != nullptr) load(weights, static_cast<const T*>(p_.weight));

    const f32 mean = kIsCentred ? mean_of([](f32 x) { return x; }) : 0;
    const f32 factor = rsqrtf(p_.epsilon + mean_of([&](f32 x) { return (x - mean) * (x - mean); }));
#pragma unroll
    for (int i = 0; i < kNormSegments; ++i) {
      f32 values[kNormColumns];
#pragma unroll
      for (int j = 0; j < kNormColumns; ++j) {
        values[j] = __fmul_rn(pieces_[i][j] - mean, factor);
        if (p_.weight != nullptr) values[j] = __fmul_rn(values[j], weights[i][j] + kWeightOffset);
      }
      if (p_.bias != nullptr) add_bias(values, i);
      if constexpr (kHasRowScales || kHasBlockScales) {
#pragma unroll
        for (int j = 0; j < kNormColumns; ++j) values[j] = j < left(i) ? values[j] : 0;
      }
      pieces_[i] = Piece::rounded(values);
    }
  }

  TJ_DEVICE void store() const {
    if constexpr (kHasBlockScales) {
#pragma unroll
      for (int i = 0; i < kNormSegments; ++i) {
        const f32 largest = largest_among<kScaledColumns / kNormColumns>(largest_in(pieces_[i]));
        const f32 scale = store_quantized(i, largest);
        if (left(i) > 0 && column(i) % kScaledColumns == 0)
          start_of<f32>(p_.scales)[column(i) / kScaledColumns * p_.scale_stride] = scale;
      }
    } else if constexpr (kHasRowScales) {
      const f32 largest = largest_in_row();
#pragma unroll
      for (int i = 0; i < kNormSegments; ++i) {
        const f32 scale = store_quantized(i, largest);
        if (left(i) > 0 && column(i) == 0) *start_of<f32>(p_.scales) = scale;
      }
    } else {
#pragma unroll
      for (int i = 0; i < kNormSegments; ++i)
        pieces_[i].store(start_of<T>(p_.out) + column(i), left(i));
    }
  }

 private:
  TJ_DEVICE int column(int segment) const { return first_ + segment * p_.width * kNormColumns; }
  TJ_DEVICE int left(int segment) const { return columns_ - column(segment); }

  template <class Element>
  TJ_DEVICE Element* start_of(const BatchedRows& rows) const {
    return static_cast<Element*>(rows.data) + batch_ * rows.batch_stride + row_ * rows.pitch;
  }

  TJ_DEVICE void load(Piece (&pieces)[kNormSegments], const T* row) const {
#pragma unroll
    for (int i = 0; i < kNormSegments; ++i) pieces[i].load(row + column(i), left(i));
  }

  TJ_DEVICE void add_residual() {
    Piece residuals[kNormSegments];
    load(residuals, start_of<T>(p_.residual));
#pragma unroll
    for (int i = 0; i < kNormSegments; ++i) {
      f32 sums[kNormColumns];
#pragma unroll
      for (int j = 0; j < kNormColumns; ++j) sums[j] = pieces_[i][j] + residuals[i][j];
      pieces_[i] = Piece::rounded(sums);
      pieces_[i].store(start_of<T>(p_.sums) + column(i), left(i));
    }
  }

  TJ_DEVICE void add_bias(f32 (&values)[kNormColumns], int segment) const {
    Piece bias;
    bias.load(static_cast<const T*>(p_.bias) + column(segment), left(segment));
#pragma unroll
    for (int j = 0; j < kNormColumns; ++j) values[j] = __fadd_rn(values[j], bias[j]);
  }

  // The mean of a function of the row's elements. The order of its sum depends only on `columns`.
  template <class Function>
  TJ_DEVICE f32 mean_of(Function function) const {
    f32 sum = 0;
#pragma unroll
    for (int i = 0; i < kNormSegments; ++i) {
      f32 part = 0;
#pragma unroll
      for (int j = 0; j < kNormColumns; ++j)
        part += !kIsCentred || j < left(i) ? function(pieces_[i][j]) : 0;
      sum += part;
    }
    sum = p_.width > 32 ? over_block(sum, [](f32 x) { return sum_among(32, x); })
                        : sum_among(p_.width, sum);
    return __fdividef(sum, p_.columns);
  }

  TJ_DEVICE f32 largest_in_row() const {
    f32 largest = 0;
#pragma unroll
    for (const Piece& piece : pieces_) largest = fmaxf(largest, largest_in(piece));
    if (p_.width > 32) return over_block(largest, largest_among<32>);
    return p_.width == 32 ? largest_among<32>(largest) : largest_among<16>(largest);
  }

  // Returns the scale.
  TJ_DEVICE f32 store_quantized(int segment, f32 largest) const {
    const GroupScale scale(largest, p_.scales_are_powers_of_two);
    quantized(pieces_[segment], scale)
        .store(start_of<e4m3>(p_.out) + column(segment), left(segment));
    return scale.value();
  }

  const NormParams& p_;
  i64 batch_;
  i64 row_;
  int first_;
  int columns_;  // Zero past the last row.
  Piece pieces_[kNormSegments];
};

TJ_DEVICE void normalise_rows(const NormParams& p) {
  // Between two calls, a model reads enough to push the weight out of L2.
  const int line = threadIdx.x * 128 / sizeof(T);
  if (blockIdx.x == 0 && p.weight != nullptr && line < p.columns)
    prefetch_into_l2(static_cast<const T*>(p.weight) + line);
  take_turn(p.releases_early);

  const int rows_in_block = blockDim.x / p.width;
  for (i64 first = i64{blockIdx.x} * rows_in_block; first < p.batch * p.rows;
       first += i64{gridDim.x} * rows_in_block) {
    RowPart part(p, first + threadIdx.x / p.width);
    part.normalise();
    part.store();
  }
}
