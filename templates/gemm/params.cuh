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
  unsigned count;  // Over the whole batch.
  unsigned band;   // Rows of units that are walked together; see `TileWalk`.
  bool share_a;    // A pair's tiles are side by side.
  bool share_b;    // A pair's tiles are one above the other.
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
  unsigned bytes_per_stage;  // What TMA delivers: less than a stage if M is less than a tile.
  bool constant_weights;
  bool out_has_map;
  int x_flags;
  int x_prefetch;
};
