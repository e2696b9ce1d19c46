#pragma once

// The constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::mma {

struct Constants {
  /// Microseconds that any launch takes.
  double start = 2;

  /// Of the card's nominal rates.
  double tensor_share = 0.9;
  double memory_share = 0.9;

  /// Cycles of an SM's shared memory: for an ldmatrix, and for each byte that is copied in.
  double per_matrix_load = 4;
  double per_stored_byte = 0.008;

  /// Cycles of an SM's path to L2, for each byte.
  double per_byte = 0.022;

  /// Cycles that a lone warp takes: for a slice, for each product and copy in it, and for a
  /// barrier.
  double warp_slice = 30;
  double warp_product = 5;
  double warp_copy = 8;
  double warp_step = 60;

  /// Cycles from the start of a copy to its end.
  double load_latency = 1200;

  /// Cycles between two tiles, and for each sum of a tile.
  double per_tile = 1200;
  double per_sum = 0.1;

  /// The exponent by which the limits are combined.
  double overlap = 5;
};

}  // namespace tilejit::gemm::mma
