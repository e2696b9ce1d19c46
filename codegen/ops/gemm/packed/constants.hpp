#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::packed {

struct Constants {
  /// Microseconds that a launch takes, if the next kernel has room to start beside it and if not.
  double start_beside = 1.2;
  double start = 2.2;

  /// An SM's cycles for one block of weights: to decode it, and for each row of `a`.
  double decode = 36;
  double mma_row = 2;
  double wgmma_row = 1.1;

  /// What each further step of a decoder adds to that, as a share.
  double per_decoder_step = 0.15;

  /// The cycles that one warp takes over a block, however idle the SM is.
  double mma_latency = 330;
  double wgmma_latency = 300;
  double latency_per_row = 4;

  /// Cycles for each byte that an SM gets from L2, and the share of that which multicast leaves.
  double per_byte = 0.022;
  double multicast = 0.6;

  /// The share of the nominal bandwidth that memory delivers, and the cycles that a load takes.
  double memory_share = 0.9;
  double load_latency = 1400;

  /// The producer's cycles for each copy.
  double per_copy = 25;

  /// Cycles for each tile, for each of its sums, and for each round of several.
  double per_tile = 400;
  double per_sum = 0.06;
  double per_round = 200;

  /// Microseconds that a cluster adds.
  double cluster = 0.3;

  /// The higher this is, the better the limits hide behind the tightest.
  double overlap = 4;
};

}  // namespace tilejit::gemm::packed
