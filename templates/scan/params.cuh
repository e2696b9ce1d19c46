#pragma once

// A scan kernel's arguments, for one piece of each row. The host includes this file too.

constexpr int kScanLevels = 4;

// A row with at most this many tiles uses only the lowest level of its tree.
[[maybe_unused]] constexpr int kFewScanTiles = 256;

// How a tile learns the totals of the earlier tiles in its row.
enum class ScanMode {
  cluster,       // The whole row is in one cluster, which may be a single block.
  chained,       // From the row's tree, which starts as zeros. Tiles start in ticket order.
  leave_totals,  // It does not: this launch only writes each tile's total to the tree.
  use_totals,    // From the totals that the previous launch wrote.
};

struct ScanParams {
  const void* in;
  void* out;
  long long in_pitch;
  long long out_pitch;
  long long length;
  unsigned tiles_per_row;
  unsigned tiles;

  ScanMode mode;
  unsigned long long* state;  // A ticket counter, then each row's tree.
  long long state_words;
  unsigned level_starts[kScanLevels + 1];  // In nodes. The last is the size of a tree.

  // For each row, the combined value of all earlier pieces, and where to write that value for the
  // next piece. They are null for the first and for the last piece respectively.
  const void* carry_in;
  void* carry_out;

  unsigned long long initial;
  bool is_exclusive;
};
