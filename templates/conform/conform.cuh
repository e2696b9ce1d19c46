#pragma once

// Copies operands that a kernel cannot take as they are into the dtype and the layout that it can.

#include "conform/params.cuh"
#include "number/convert.cuh"
#include "ptx/overlap.cuh"
#include "tile/unaligned.cuh"

// Calls `visit(from, to, left)` for each `Width` columns of each row. The first two are offsets in
// the source and in the copy, and `left` counts the columns from there to the end of the row.
template <int Width, class Visit>
TJ_DEVICE void for_each_place(const ConformJob& job, Visit visit) {
  const u64 in_row = (job.columns + Width - 1) / Width;
  const u64 count = job.batch * job.rows * in_row;
  for (u64 i = u64{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
       i += u64{gridDim.x} * blockDim.x) {
    const i64 line = i / in_row;
    const i64 column = (i - line * in_row) * Width;
    const i64 matrix = job.batch == 1 ? 0 : line / job.rows;
    const i64 row = line - matrix * job.rows;
    visit(matrix * job.from_strides[0] + row * job.from_strides[1] + column * job.from_strides[2],
          line * job.to_pitch + column, job.columns - column);
  }
}

TJ_DEVICE void copy_lines(const ConformJob& job) {
  for_each_place<kConformedBytes>(job, [&](i64 from, i64 to, i64 left) {
    // The copy's lines are padded, so the last run is stored whole too.
    static_cast<Words<kConformedBytes>*>(job.to)[to / kConformedBytes] =
        load_unaligned(static_cast<const char*>(job.from) + from, left);
  });
}

template <class From>
TJ_DEVICE void widen(const ConformJob& job) {
  for_each_place<1>(job, [&](i64 from, i64 to, i64 /*left*/) {
    static_cast<f32*>(job.to)[to] = convert<f32>(static_cast<const From*>(job.from)[from]);
  });
}

template <class From>
TJ_DEVICE void pack_indices(const ConformJob& job) {
  constexpr i64 kLargest = 0x7fffffff;
  for_each_place<1>(job, [&](i64 from, i64 to, i64 /*left*/) {
    const i64 index = static_cast<const From*>(job.from)[from];
    static_cast<i32*>(job.to)[to] = i32(index > kLargest    ? kLargest
                                        : index < -kLargest ? -kLargest
                                                            : index);
  });
}

TJ_DEVICE void conform(const ConformParams& p) {
  using Kind = ConformJob::Kind;
  wait_for_previous_kernel();
  let_next_kernel_start();
#pragma unroll 1
  for (int i = 0; i < p.count; ++i) {
    const ConformJob& job = p.jobs[i];
    if (job.kind == Kind::bytes) copy_lines(job);
    if (job.kind == Kind::bf16_to_f32) widen<bf16>(job);
    if (job.kind == Kind::f16_to_f32) widen<f16>(job);
    if (job.kind == Kind::i32_to_i32) pack_indices<i32>(job);
    if (job.kind == Kind::i64_to_i32) pack_indices<i64>(job);
  }
}
