#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::packed {

struct Constants {
  /// Microseconds that a launch takes, if it starts beside the previous kernel and if not.
  double start_beside = 1.2;
  double start = 2.0;

  /// An SM's cycles to decode and multiply one block of weights, and those for each row of `a`.
  double mma_block = 50;
  double mma_row = 1;
  double wgmma_block = 40;
  double wgmma_row = 0.7;

  /// The cycles for each row that the tensor cores alone need.
  double tensor_row = 1.1;

  /// What each further instruction of a decoder adds to decoding, as a share.
  double per_instruction = 0.15;

  /// The cycles that one warp takes, however idle the SM is: for each stage, block and row.
  double warp_stage = 150;
  double warp_mma_block = 250;
  double warp_wgmma_block = 200;
  double warp_row = 3;

  /// Cycles for each byte that an SM gets from L2, and the share of `a` that multicast leaves.
  double per_byte = 0.017;
  double multicast = 0.6;

  /// The cycles for each byte that nothing hides. Under a power limit, loads slow the clock.
  double throttle_per_byte = 0.002;

  /// The share of the nominal bandwidth that memory delivers, and the cycles that a load takes.
  double memory_share = 0.9;
  double load_latency = 1400;

  /// Cycles for each tile, for each of its sums, and for each round of several.
  double per_tile = 400;
  double per_sum = 0.06;
  double per_round = 200;

  /// The share of a stage's time that passes before the first one can be used.
  double first_stage = 0.5;

  /// Microseconds that a cluster adds.
  double cluster = 0.3;

  /// The higher this is, the better the other limits hide behind the tightest.
  double overlap = 6;
};

}  // namespace tilejit::gemm::packed
