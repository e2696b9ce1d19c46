#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::packed {

struct Constants {
  /// Microseconds that a launch takes, if it starts beside the previous kernel and if not.
  double start_beside = 1.0814;
  double start = 1.3947;

  /// An SM's cycles to decode and multiply one block of weights, and those for each row of `a`.
  double mma_block = 27.169;
  double mma_row = 1.9853;
  double wgmma_block = 57.059;
  double wgmma_row = 0.028374;

  /// The cycles for each row that the tensor cores alone need.
  double tensor_row = 0.90889;

  /// What each further instruction of a decoder adds to decoding, as a share.
  double per_instruction = 0.15948;

  /// The cycles that one warp takes, however idle the SM is: for each stage, block and row.
  double warp_stage = 198.46;
  double warp_mma_block = 184.99;
  double warp_wgmma_block = 193.94;
  double warp_row = 0.45426;

  /// Cycles for each byte that an SM gets from L2, and the share of `a` that multicast leaves.
  double per_byte = 0.014511;
  double multicast = 0.69574;

  /// The cycles for each byte that nothing hides. Under a power limit, loads slow the clock.
  double throttle_per_byte = 0.0017142;

  /// The share of the nominal bandwidth that memory delivers, and the cycles that a load takes.
  double memory_share = 1.1845;
  double load_latency = 397.74;

  /// The share by which memory is slower if a stage takes only one block from each panel's part.
  double short_runs = 0.17606;

  /// The cycles for each stage that an mma.sync kernel cannot hide.
  double per_mma_stage = 23.039;

  /// Cycles for each tile, for each of its sums, and for each round of several.
  double per_tile = 712.99;
  double per_sum = 0.12239;
  double per_round = 84.66;

  /// The share of a stage's time that passes before the first one can be used.
  double first_stage = 0.025038;

  /// Microseconds that a cluster adds.
  double cluster = 0.6814;

  /// The higher this is, the better the other limits hide behind the tightest.
  double overlap = 2.0861;
};

}  // namespace tilejit::gemm::packed
