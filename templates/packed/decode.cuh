#pragma once

// Turns packed weights into 16-bit fragments. A GEMM passes a constant `Packing`, so the compiler
// keeps only that format's few instructions. The host includes this file too.

#include "number/pairs.cuh"
#include "packed/layout.cuh"

// One lane's share of a block, in registers.
class LaneBlock {
 public:
  TJ_BOTH void load(Packing packing, const char* block, int lane) {
    TJ_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (16 * i < packing.lane_codes()) read<4>(codes_ + 4 * i, block + 16 * (32 * i + lane));
    }
    read_share(scales_, block + packing.scales_offset(), packing.lane_scales(), lane);
    read_share(zero_points_, block + packing.zero_points_offset(), packing.lane_zero_points(),
               lane);
  }

  // The weights of register `index`, but for any global scale.
  TJ_BOTH unsigned weights(Packing packing, int index) const {
    const Pairs pairs{packing.is_f16};
    if (packing.scale != ScaleType::f32)
      return pairs.multiply(values(packing, index), scales(packing, index));
    const float scale = float_of_bits(scales_[2 * group_of(packing, index) + index % 2]);
    const unsigned pair = f16_pair_of_e4m3(codes_[index / 2], index % 2);
    return pairs.rounded(Pairs{true}.value_of(pair, 0) * scale,
                         Pairs{true}.value_of(pair, 1) * scale);
  }

  // The codes' values less their zero point, which are exact in 16 bits.
  TJ_BOTH unsigned values(Packing packing, int index) const {
    const Pairs pairs{packing.is_f16};
    const unsigned word = codes_[index / packing.registers_in_word()];
    const int in_word = index % packing.registers_in_word();
    const int bit = packing.code_bit(in_word, 0);
    if (packing.code == CodeType::e2m1) {
      const int to = packing.magnitude_bit();
      const unsigned magnitudes = (to >= bit ? word << (to - bit) : word >> (bit - to));
      const unsigned signs = word << (15 - packing.sign_bit(in_word, 0));
      // Those bits read as the value times the type's smallest normal number.
      return pairs.multiply((magnitudes & 0x70007U << to) | (signs & 0x80008000),
                            pairs.power_of_two(packing.is_f16 ? 14 : 126));
    }

    // The mantissa of this float counts in ones, so an integer can be written straight into it.
    const unsigned base = pairs.power_of_two(packing.is_f16 ? 10 : 7);
    const unsigned codes = word >> bit;
    const int group = group_of(packing, index);
    const unsigned zero_points = packing.has_zero_points
                                     ? spread_bytes(zero_points_[group / 2], group % 2)
                                     : 0x10001U << (packing.code_bits() - 1);
    if (packing.code == CodeType::u4 || packing.is_f16) {
      return pairs.subtract(masked_or(codes, ((1U << packing.code_bits()) - 1) * 0x10001, base),
                            both_of(zero_points | base, index % 2));
    }
    if (!packing.has_zero_points) return bytes_less_128(codes);
    return pairs.subtract(bytes_less_128(codes), both_of(bytes_less_128(zero_points), index % 2));
  }

  // The scale that goes with those, in both halves.
  TJ_BOTH unsigned scales(Packing packing, int index) const {
    const int group = group_of(packing, index);
    if (packing.scale == ScaleType::activation) return both_of(scales_[group], index % 2);
    const unsigned word = scales_[group / 2];
    if (packing.scale == ScaleType::e4m3)
      return both_of(converted(f16_pair_of_e4m3(word, group % 2), {true}, packing), index % 2);
    // An e8m0 byte is the exponent of a bf16, except that 0 stands for the subnormal 2^−127.
    const unsigned exponents = spread_bytes(word, group % 2);
    const unsigned are_zero = (0x01000100 - exponents) >> 2 & 0x00400040;
    return both_of(converted(exponents << 7 | are_zero, {false}, packing), index % 2);
  }

 private:
  template <int Count>
  struct alignas(4 * Count) Words {
    unsigned at[Count];
  };

  template <int Count>
  static TJ_BOTH void read(unsigned* to, const char* from) {
    const Words<Count> words = *reinterpret_cast<const Words<Count>*>(from);
    TJ_UNROLL
    for (int i = 0; i < Count; ++i) to[i] = words.at[i];
  }

  static TJ_BOTH void read_share(unsigned (&to)[4], const char* shares, int bytes, int lane) {
    const char* from = shares + lane / 4 * bytes;
    if (bytes == 16) read<4>(to, from);
    if (bytes == 8) read<2>(to, from);
    if (bytes == 4) read<1>(to, from);
    if (bytes == 2) {
      read<1>(to, shares + lane / 8 * 4);
      to[0] >>= lane / 4 % 2 * 16;
    }
  }

  static TJ_BOTH int group_of(Packing packing, int index) { return index / 4 * 16 / packing.group; }

  static TJ_BOTH unsigned converted(unsigned pair, Pairs from, Packing to) {
    if (from.are_f16 == to.is_f16) return pair;
    return Pairs{to.is_f16}.rounded(from.value_of(pair, 0), from.value_of(pair, 1));
  }

  // A bf16 has room for only seven bits of a byte. The eighth chooses between 256 and 128 to be
  // subtracted from 128 plus those.
  static TJ_BOTH unsigned bytes_less_128(unsigned bytes) {
    return Pairs{false}.subtract(masked_or(bytes, 0x007f007f, 0x43004300),
                                 masked_or(~bytes, 0x00800080, 0x43004300));
  }

  unsigned codes_[16] = {};
  unsigned scales_[4] = {};
  unsigned zero_points_[4] = {};
};
