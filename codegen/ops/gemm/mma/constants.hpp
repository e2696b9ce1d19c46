#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::mma {

struct Constants {
  /// Cycles that the SMs really run for each nominal one.
  double clock_share = 0.984848484848;

  /// Microseconds that any launch takes.
  double start = 1.3;

  /// Cycles for 16 of K: for each row that is copied, and for each sum.
  double per_row = 1.53;
  double per_sum = 0.0186;

  /// A later wave's share of the first one's time. Blocks on one SM hide each other's stalls.
  double later_wave = 0.69;
};

}  // namespace tilejit::gemm::mma
