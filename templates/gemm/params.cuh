#pragma once

// A GEMM kernel's arguments. The host includes this file too.

// A batch of matrices. The distances are in elements.
struct GemmOperand {
  void* data;
  long long pitch;
  long long batch_stride;  // Zero if one matrix serves the whole batch.
};

// Scales, or an operand of the epilogue. It is either one number, or a vector or matrix for each
// entry of the batch.
struct GemmTable {
  void* data;  // Null for a number.
  long long strides[3];
  float number;
};

constexpr int kMostOperands = 8;

// A block scale covers this many columns of K and, for b, this many rows.
[[maybe_unused]] constexpr int kScaleBlock = 128;

// A cluster's blocks compute a rectangle of tiles, and are numbered down its columns.
struct ClusterShape {
  unsigned log_rows;
  unsigned log_size;
  bool shares_a;  // Each block of a pair loads half of a's tile, and multicasts it to both.
  bool shares_b;
};

// The output is cut into units, each of one cluster's tiles.
struct UnitGrid {
  unsigned rows;
  unsigned columns;
  unsigned count;   // Over the whole batch.
  unsigned band;    // Rows of units that are walked together; see `tile_of_unit`.
  unsigned last_m;  // Where the last row of tiles starts, and the last column.
  unsigned last_n;
  ClusterShape cluster;
};

// The arguments of a kernel that has no scales and no formula. They are kept apart from the rest
// because the driver copies every byte of the arguments on every launch.
struct BareGemmParams {
  GemmOperand a;
  GemmOperand b[2];  // The second is the up weights of a gated epilogue.
  GemmOperand out;
  int m;
  int n;
  int k;
  UnitGrid grid;

  const int* routing;  // The groups' offsets or counts.
  int groups;
  bool routing_is_wide;     // The offsets of an indexed batch may be of 64 bits.
  bool routing_is_settled;  // The previous kernel does not write it.

  // The mma.sync kernels read only `prefetch_steps` of these.
  int stages;
  unsigned bytes_per_stage;  // What TMA delivers: less than a stage if M or N is under a tile.
  int early_steps;
  int prefetch_steps;

  // Whether all the blocks that read a tile of b run at the same time, so that L2 need not keep it.
  bool b_is_read_once;
  bool out_has_map;
};

struct GemmParams : BareGemmParams {
  // Whether two neighbouring elements of every matrix operand can be read with one aligned load.
  bool matrices_take_pairs;
  bool scales_are_powers_of_two;  // Those of an FP8 output.
  GemmTable a_scales;
  GemmTable b_scales[2];
  GemmTable out_scales;
  GemmTable operands[kMostOperands];
};
