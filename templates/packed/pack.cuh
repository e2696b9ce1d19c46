#pragma once

// Makes each word of a packed matrix from a checkpoint's tensors. The host includes this file too.

#include "number/pairs.cuh"
#include "packed/layout.cuh"

// One of a checkpoint's tensors, seen as a stack of matrices of bit fields whose rows are those of
// the weights. An element may hold the fields of several rows, or of several columns.
struct StoredFields {
  const char* data;
  long long matrix_stride;  // These three are in bytes, from one element to the next.
  long long row_stride;
  long long column_stride;
  int element_bytes;
  int bits;
  int rows_in_element;
  int columns_in_element;
  bool is_interleaved;  // The even fields come first, and then the odd ones.
  int columns_in_run;   // If a row is cut into runs, with a stride of their own between them.
  long long run_stride;
  unsigned bias;  // It is added to each whole element, and may carry between its fields.

  TJ_BOTH unsigned at(long long matrix, int row, int column) const {
    const char* first = data + matrix * matrix_stride + row / rows_in_element * row_stride +
                        column / columns_in_run * run_stride +
                        column % columns_in_run / columns_in_element * column_stride;
    const unsigned element = element_bytes == 4   ? *reinterpret_cast<const unsigned*>(first)
                             : element_bytes == 2 ? *reinterpret_cast<const unsigned short*>(first)
                                                  : static_cast<unsigned char>(*first);
    int field = row % rows_in_element + column % columns_in_element;
    if (is_interleaved) field = field / 2 + field % 2 * 4;
    return (element + bias) >> field * bits & ~0U >> (32 - bits);
  }
};

enum class StoredScale { f32, f16, bf16, e8m0, e4m3 };

// The most layers that may be merged into one matrix, each with a scale of its own.
constexpr int kMostParts = 8;

struct PackParams {
  Packing packing;
  PackedShape shape;
  int n;
  int k;
  long long matrices;
  char* out;
  long long out_stride;

  StoredFields codes;
  StoredFields zero_points;
  StoredScale scale_type;
  StoredFields scales;
  int scale_rows;  // The rows that share a stored scale. Zero if each part has one.
  int scale_columns;

  StoredFields global_scales;
  bool global_scales_divide;
  int part_ends[kMostParts];
};

// One block of one matrix. Whatever lies past N or K is packed as a weight of zero.
class BlockPacker {
 public:
  TJ_BOTH BlockPacker(const PackParams& p, long long matrix, int first_row, int first_column)
      : p_(p), matrix_(matrix), first_row_(first_row), first_column_(first_column) {}

  TJ_BOTH unsigned word_at(int offset) const {
    const Packing& packing = p_.packing;
    if (offset < packing.scales_offset())
      return codes(offset / 16 % 32, offset / 512 * 4 + offset / 4 % 4);
    if (offset >= packing.used_bytes()) return 0;
    const bool is_scales = offset < packing.zero_points_offset();
    const int size = is_scales ? packing.scale_size() : 1;
    const int first =
        (offset - (is_scales ? packing.scales_offset() : packing.zero_points_offset())) / size;
    const int groups = kBlockColumns / packing.group;
    unsigned word = 0;
    for (int i = first; i < first + 4 / size; ++i) {
      const int row = first_row_ + i / (2 * groups) + i % 2 * 8;
      const int column = first_column_ + i / 2 % groups * packing.group;
      if (row >= p_.n || column >= p_.k) continue;
      word |= (is_scales ? scale(row, column) : zero_point(row, column)) << 8 * size * (i - first);
    }
    return word;
  }

  static TJ_BOTH int part_of(const PackParams& p, int row) {
    int part = 0;
    while (part + 1 < kMostParts && row >= p.part_ends[part]) ++part;
    return part;
  }

 private:
  TJ_BOTH unsigned codes(int lane, int in_lane) const {
    const Packing& packing = p_.packing;
    unsigned word = 0;
    for (int i = 0; i < 2 * packing.registers_in_word(); ++i) {
      const int index = in_lane * packing.registers_in_word() + i / 2;
      const unsigned bits = code(first_row_ + fragment_row(lane, index),
                                 first_column_ + fragment_column(lane, index) + i % 2);
      const int at = packing.code_bit(i / 2, i % 2);
      word |= packing.code == CodeType::e2m1
                  ? (bits & 7) << at | bits >> 3 << packing.sign_bit(i / 2, i % 2)
                  : bits << at;
    }
    return word;
  }

  TJ_BOTH unsigned code(int row, int column) const {
    if (row >= p_.n) return 0;
    if (column < p_.k) return p_.codes.at(matrix_, row, column);
    const bool is_integer = p_.packing.code == CodeType::u4 || p_.packing.code == CodeType::u8;
    return is_integer && p_.k > 0 ? zero_point(row, p_.k - 1) : 0;
  }

  TJ_BOTH unsigned zero_point(int row, int column) const {
    if (!p_.packing.has_zero_points) return 1U << (p_.packing.code_bits() - 1);
    return p_.zero_points.at(matrix_, row, column / p_.scale_columns);
  }

  TJ_BOTH unsigned scale(int row, int column) const {
    const unsigned bits =
        p_.scales.at(matrix_, p_.scale_rows > 0 ? row / p_.scale_rows : part_of(p_, row),
                     column / p_.scale_columns);
    if (p_.packing.scale_size() == 1) return bits;
    const float value = p_.scale_type == StoredScale::f32 ? float_of_bits(bits)
                        : p_.scale_type == StoredScale::e8m0
                            ? float_of_bits(bits == 0 ? 1U << 22 : bits << 23)
                            : Pairs{p_.scale_type == StoredScale::f16}.value_of(bits, 0);
    if (p_.packing.scale == ScaleType::f32) return bits_of_float(value);
    return Pairs{p_.packing.is_f16}.rounded(value, 0);
  }

  const PackParams& p_;
  long long matrix_;
  int first_row_;
  int first_column_;
};

// The word at this offset in bytes.
TJ_BOTH unsigned packed_word(const PackParams& p, long long matrix, long long offset) {
  const int block_bytes = p.packing.block_bytes();
  if (offset < p.shape.global_scales) {
    const long long block = offset / block_bytes;
    return BlockPacker(p, matrix, static_cast<int>(block / p.shape.blocks) * kPanelRows,
                       static_cast<int>(block % p.shape.blocks) * kBlockColumns)
        .word_at(static_cast<int>(offset % block_bytes));
  }
  const long long word = (offset - p.shape.global_scales) / 4;
  if (!p.packing.has_global_scales || word / 2 >= 1LL * p.shape.panels * kPanelRows) return 0;
  if (word / 2 >= p.n || (word % 2 == 1) != p.global_scales_divide) return bits_of_float(1);
  return p.global_scales.at(matrix, BlockPacker::part_of(p, static_cast<int>(word / 2)), 0);
}

// Item `item` of a call is one word of one matrix.
TJ_BOTH long long items_of(const PackParams& p) { return p.matrices * (p.shape.bytes / 4); }

TJ_BOTH void do_item(const PackParams& p, long long item) {
  const long long matrix = item / (p.shape.bytes / 4);
  const long long offset = item * 4 - matrix * p.shape.bytes;
  *reinterpret_cast<unsigned*>(p.out + matrix * p.out_stride + offset) =
      packed_word(p, matrix, offset);
}
