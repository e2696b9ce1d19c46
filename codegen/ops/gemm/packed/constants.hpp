#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::packed {

struct Constants {
  /// Microseconds that a launch takes, if it starts beside the previous kernel and if not.
  double start_beside = 1.7002;
  double start = 1.9744;

  /// The share of its cycles that a block takes if it started beside the previous kernel.
  double beside_share = 1.016;

  /// The share of its weights that such a block has yet to load.
  double memory_beside = 0.8233;

  /// An SM's cycles to decode and multiply one block of weights, and those for each row of `a`.
  double mma_block = 35.61;
  double mma_row = 1.5695;
  double wgmma_block = 64.026;
  double wgmma_row = 0.024114;

  /// The cycles for each row that the tensor cores alone need.
  double tensor_row = 0.92214;

  /// What each further instruction of a decoder adds to decoding, as a share.
  double per_instruction = 0.23209;

  /// The cycles that one warp takes, however idle the SM is: for each stage, block and row.
  double warp_stage = 201.46;
  double warp_mma_block = 165.57;
  double warp_wgmma_block = 210.44;
  double warp_row = 0.17847;

  /// Cycles for each byte that an SM gets from L2, and the share of `a` that multicast leaves.
  double per_byte = 0.0059774;
  double multicast = 0.97462;

  /// The cycles for each byte that nothing hides. Under a power limit, loads slow the clock.
  double throttle_per_byte = 0.0032895;

  /// The share of the nominal bandwidth that memory delivers, and the cycles that a load takes.
  double memory_share = 1.1357;
  double load_latency = 291.2;

  /// The share by which memory is slower if a stage takes only one block from each panel's part.
  double short_runs = 0.10148;

  /// The cycles for each stage that an mma.sync kernel cannot hide.
  double per_mma_stage = 9.917;

  /// Cycles for each tile, for each of its sums, and for each round of several.
  double per_tile = 424.32;
  double per_sum = 0.14174;
  double per_round = 101.41;

  /// The share of the last stage's decoding that is left when all the loads have ended.
  double last_stage = 0.21829;

  /// Microseconds that a cluster adds.
  double cluster = 0.35809;

  /// The higher this is, the better the other limits hide behind the tightest.
  double overlap = 2.4741;
};

}  // namespace tilejit::gemm::packed
