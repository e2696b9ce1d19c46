#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::packed {

struct Constants {
  /// Microseconds that a launch takes, if it starts beside the previous kernel and if not.
  double start_beside = 1.7373;
  double start = 2.0255;

  /// The share of its cycles that a block takes if it started beside the previous kernel.
  double beside_share = 1.0148;

  /// The share of its weights that such a block has yet to load.
  double memory_beside = 0.82172;

  /// An SM's cycles to decode and multiply one block of weights, and those for each row of `a`.
  double mma_block = 36.432;
  double mma_row = 1.5015;
  double wgmma_block = 63.797;
  double wgmma_row = 0.029053;

  /// The cycles for each row that the tensor cores alone need.
  double tensor_row = 0.91765;

  /// What each further instruction of a decoder adds to decoding, as a share.
  double per_instruction = 0.22927;

  /// The cycles that one warp takes, however idle the SM is: for each stage, block and row.
  double warp_stage = 207.56;
  double warp_mma_block = 171.37;
  double warp_wgmma_block = 208.24;
  double warp_row = 0.15786;

  /// Cycles for each byte that an SM gets from L2, and the share of `a` that multicast leaves.
  double per_byte = 0.0051421;
  double multicast = 0.97586;

  /// The cycles for each byte that nothing hides. Under a power limit, loads slow the clock.
  double throttle_per_byte = 0.0035614;

  /// The same for producers that use cp.async, whose instructions compete with the consumers'.
  double per_copied_byte = 0.017502;

  /// The share of the nominal bandwidth that memory delivers, and the cycles that a load takes.
  double memory_share = 1.1391;
  double load_latency = 287.41;

  /// The share by which memory is slower if a stage takes only one block from each panel's part.
  double short_runs = 0.099908;

  /// The cycles for each stage that an mma.sync kernel cannot hide.
  double per_mma_stage = 8.4074;

  /// Cycles for each tile, for each of its sums, and for each round of several.
  double per_tile = 377.45;
  double per_sum = 0.13989;
  double per_round = 72.226;

  /// The share of the last stage's decoding that is left when all the loads have ended.
  double last_stage = 0.19813;

  /// Microseconds that a cluster adds.
  double cluster = 0.35713;

  /// The higher this is, the better the other limits hide behind the tightest.
  double overlap = 2.4847;
};

}  // namespace tilejit::gemm::packed
