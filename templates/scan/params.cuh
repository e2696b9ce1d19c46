#pragma once

// A scan kernel's arguments, for one piece of each row. The host includes this file too.

constexpr int kScanLevels = 4;

// A row of up to so many tiles uses only the lowest level of its tree.
[[maybe_unused]] constexpr int kFewScanTiles = 256;

// How a tile learns the totals of the earlier tiles in its row.
enum class ScanMode {
  cluster,       // The row is one cluster, perhaps of one block.
  chained,       // Through the row's tree, which starts as zeros, in the order of tickets.
  leave_totals,  // Not at all: the launch only writes the lowest level of each tree.
  use_totals,    // From what the launch before left.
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

  // What comes before each row's piece, and where to leave what comes before the next. Or null.
  const void* carry_in;
  void* carry_out;

  unsigned long long initial;
  bool is_exclusive;
};
