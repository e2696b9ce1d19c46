#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::mma {

struct Constants {
  /// Microseconds that any launch takes.
  double start = 3.4306;

  /// Of the card's nominal rates.
  double tensor_share = 0.8046;
  double memory_share = 0.91756;

  /// The share by which memory is slower if a stage takes only 128 bytes of each row.
  double short_lines = 0.044521;

  /// Cycles of an SM's shared memory: for an ldmatrix, and for each byte that is copied in.
  double per_matrix_load = 4.3515;
  double per_stored_byte = 0.004717;

  /// Cycles of an SM's path to L2, for each byte.
  double per_byte = 0.01004;

  /// Cycles that a lone warp takes: for a slice, for each product and copy in it, and for a
  /// barrier.
  double warp_slice = 27.452;
  double warp_product = 1.1372;
  double warp_copy = 3.1443;
  double warp_step = 21.537;

  /// Cycles from the start of a copy to its end.
  double load_latency = 1038.6;

  /// The stages that on average have no copy in flight.
  double idle_stages = 1.4489;

  /// Cycles between two tiles, and for each sum of a tile.
  double per_tile = 298.92;
  double per_sum = 0.069545;

  /// The exponent by which the limits are combined.
  double overlap = 3.5217;
};

}  // namespace tilejit::gemm::mma
