#pragma once

// A scan kernel's arguments, for one piece of each row. The host includes this file too.

constexpr int kScanLevels = 4;

struct ScanParams {
  const void* in;
  void* out;
  long long in_pitch;
  long long out_pitch;
  long long length;
  unsigned tiles_per_row;
  unsigned tiles;

  // With several tiles in a row: zeros, where a ticket counter is followed by each row's tree. Null
  // if each row's tiles are a cluster instead.
  unsigned long long* state;
  long long state_words;
  unsigned level_starts[kScanLevels + 1];  // In nodes. The last is the size of a tree.

  // What comes before each row's piece, and where to leave what comes before the next. Or null.
  const void* carry_in;
  void* carry_out;

  unsigned long long initial;
  bool is_exclusive;
  unsigned prefetch_distance;  // In tiles.
};
