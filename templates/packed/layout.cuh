#pragma once

// How packed weights lie in memory. The host includes this file too.
//
// A matrix is cut into panels of 16 rows, and each panel into blocks of 128 columns. The panels lie
// one after another, and so do a panel's blocks. A block holds, in this order:
//
//   codes        [vectors][32 lanes][16 bytes]
//   scales       [8 pairs of rows][groups][2 rows]
//   zero points  [8 pairs of rows][groups][2 rows], a byte each
//
// A lane's codes are those of its `a` fragments for the block's eight steps of m16n8k16, so a warp
// decodes them straight into the registers that the tensor cores read. Row r is paired with r + 8.

#include "number/both.cuh"

constexpr int kPanelRows = 16;
constexpr int kBlockColumns = 128;
constexpr int kBlockSteps = kBlockColumns / 16;

enum class CodeType { u4, u8, e2m1, e4m3 };

// `activation` is the 16-bit type that the weights are multiplied in.
enum class ScaleType { activation, f32, e8m0, e4m3 };

// All that a decoder needs to know of a format.
struct Packing {
  CodeType code;
  ScaleType scale;
  int group;  // The columns that share a scale. A wider scale is repeated in each block.
  bool has_zero_points;
  bool has_global_scales;
  bool is_f16;

  TJ_BOTH constexpr int code_bits() const {
    return code == CodeType::u4 || code == CodeType::e2m1 ? 4 : 8;
  }

  TJ_BOTH constexpr int scale_size() const {
    return scale == ScaleType::f32 ? 4 : scale == ScaleType::activation ? 2 : 1;
  }

  // What one lane has of a block, in bytes. Four lanes share their scales and zero points.
  TJ_BOTH constexpr int lane_codes() const { return 8 * code_bits(); }
  TJ_BOTH constexpr int lane_scales() const { return kBlockColumns / group * 2 * scale_size(); }
  TJ_BOTH constexpr int lane_zero_points() const {
    return has_zero_points ? kBlockColumns / group * 2 : 0;
  }

  TJ_BOTH constexpr int scales_offset() const { return 32 * lane_codes(); }
  TJ_BOTH constexpr int zero_points_offset() const { return scales_offset() + 8 * lane_scales(); }
  TJ_BOTH constexpr int used_bytes() const { return zero_points_offset() + 8 * lane_zero_points(); }

  // TMA moves a block of 8-bit codes in two halves, each a multiple of 16 bytes.
  TJ_BOTH constexpr int block_bytes() const {
    return used_bytes() + used_bytes() % (4 * code_bits());
  }

  // A word of codes fills this many registers. Each register has two neighbours in a row.
  TJ_BOTH constexpr int registers_in_word() const { return 16 / code_bits(); }

  // Where a word keeps one of those codes. Most types keep the second 16 bits above the first, so
  // that one mask picks out both.
  TJ_BOTH constexpr int code_bit(int in_word, int half) const {
    if (code == CodeType::e4m3) return 16 * in_word + 8 * half;
    return (code == CodeType::e2m1 ? 3 : code_bits()) * in_word + 16 * half;
  }

  // An e2m1 code becomes a 16-bit float by moving its three low bits here, and its sign to the top.
  TJ_BOTH constexpr int magnitude_bit() const { return is_f16 ? 9 : 6; }

  // Its sign is kept apart. For two codes in four, one shift then moves both parts.
  TJ_BOTH constexpr int sign_bit(int in_word, int half) const {
    const int shift = magnitude_bit() - code_bit(in_word, 0);
    return (shift == 0 || shift == 3 ? 15 - shift : 13 + in_word % 2) + 16 * half;
  }
};

// The element of a block that a lane's register holds. There are four registers for each step.
TJ_BOTH constexpr int fragment_row(int lane, int index) { return lane / 4 + index % 2 * 8; }
TJ_BOTH constexpr int fragment_column(int lane, int index) { return index / 2 * 8 + lane % 4 * 2; }

// After the panels, a format with global scales has one of these for each row. Checkpoints differ
// in whether they multiply or divide, and the two round differently.
struct alignas(8) GlobalScale {
  float multiplier;
  float divisor;
};

// The extents of one packed matrix.
struct PackedShape {
  int panels;
  int blocks;               // In each panel. Those past the end of K hold zeros.
  long long global_scales;  // Their offset in bytes.
  long long bytes;
};
