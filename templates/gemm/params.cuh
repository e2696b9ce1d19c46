#pragma once

// A GEMM kernel's arguments. The host includes this file too.

// A batch of matrices. The distances are in elements.
struct GemmOperand {
  void* data;
  long long pitch;
  long long batch_stride;  // Zero if one matrix serves the whole batch.
};

// The output is cut into units: one tile, or two neighbouring tiles for a pair of blocks.
struct UnitGrid {
  unsigned rows;
  unsigned columns;
  unsigned count;   // Over the whole batch.
  unsigned band;    // Rows of units that are walked together; see `TileWalk`.
  unsigned last_m;  // Where the last row of tiles starts, and the last column.
  unsigned last_n;
  bool share_a;  // A pair's tiles are side by side.
  bool share_b;  // A pair's tiles are one above the other.
};

struct GemmParams {
  GemmOperand a;
  GemmOperand b;
  GemmOperand out;
  int m;
  int n;
  int k;
  UnitGrid grid;

  // For the Hopper kernels.
  int stages;
  unsigned bytes_per_stage;  // What TMA delivers: less than a stage if M or N is under a tile.
  int prefetch_steps;
  bool constant_weights;
  bool b_is_read_once;  // By blocks that run at the same time.
  bool out_has_map;
};
