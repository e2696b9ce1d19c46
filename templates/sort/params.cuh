#pragma once

// The arguments of a sort's kernels, for one pass. The host includes this file too.

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

// Of the kernel that sums the counts.
[[maybe_unused]] constexpr int kOffsetThreads = 512;
[[maybe_unused]] constexpr int kDigitsInSector = 4;

struct SortParams {
  const void* keys;
  const void* values;  // Null in an argsort's first pass.
  void* out_keys;      // Null if the last pass need not write them.
  void* out_values;
  long long length;
  long long tiles;

  unsigned long long largest;  // The largest rank. Keys are ordered by `rank_of`.
  int shift;                   // The position of this pass's digit in the rank.

  // How many keys of each tile have each digit, as [tiles][kDigits]. If `totals` is not null, a
  // kernel turns them into the counts of all earlier tiles, and puts each digit's sum there.
  long long* counts;
  long long* totals;

  void* starts;  // Null except in the last pass.
  bool has_wide_starts;
};
