#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::packed {

struct Constants {
  /// Microseconds that a launch takes, if it starts beside the previous kernel and if not.
  double start_beside = 0.7116;
  double start = 1.115;

  /// An SM's cycles to decode and multiply one block of weights, and those for each row of `a`.
  double mma_block = 63.078;
  double mma_row = 1.621;
  double wgmma_block = 67.86;
  double wgmma_row = 0.46567;

  /// The cycles for each row that the tensor cores alone need.
  double tensor_row = 1.1185;

  /// What each further instruction of a decoder adds to decoding, as a share.
  double per_instruction = 0.19961;

  /// The cycles that one warp takes, however idle the SM is: for each stage, block and row.
  double warp_stage = 174.19;
  double warp_mma_block = 319.86;
  double warp_wgmma_block = 309.39;
  double warp_row = 0.80885;

  /// Cycles for each byte that an SM gets from L2, and the share of `a` that multicast leaves.
  double per_byte = 0.023009;
  double multicast = 0.76169;

  /// The cycles for each byte that nothing hides. Under a power limit, loads slow the clock.
  double throttle_per_byte = 0.0024878;

  /// The share of the nominal bandwidth that memory delivers, and the cycles that a load takes.
  double memory_share = 0.88476;
  double load_latency = 1400;

  /// Cycles for each tile, for each of its sums, and for each round of several.
  double per_tile = 1519.2;
  double per_sum = 0.067964;
  double per_round = 355.66;

  /// The share of a stage's time that passes before the first one can be used.
  double first_stage = 0.16886;

  /// Microseconds that a cluster adds.
  double cluster = 0.74615;

  /// The higher this is, the better the other limits hide behind the tightest.
  double overlap = 13.406;
};

}  // namespace tilejit::gemm::packed
