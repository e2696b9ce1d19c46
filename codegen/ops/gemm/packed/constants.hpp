#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file.

namespace tilejit::gemm::packed {

struct Constants {
  /// Microseconds that a launch takes, if it starts beside the previous kernel and if not.
  double start_beside = 1.3423;
  double start = 1.5336;

  /// The share of its cycles that a block takes if it started beside the previous kernel.
  double beside_share = 0.9664;

  /// An SM's cycles to decode and multiply one block of weights, and those for each row of `a`.
  double mma_block = 33.796;
  double mma_row = 2.055;
  double wgmma_block = 68.854;
  double wgmma_row = 0.019461;

  /// The cycles for each row that the tensor cores alone need.
  double tensor_row = 0.94898;

  /// What each further instruction of a decoder adds to decoding, as a share.
  double per_instruction = 0.1413;

  /// The cycles that one warp takes, however idle the SM is: for each stage, block and row.
  double warp_stage = 175.49;
  double warp_mma_block = 208.13;
  double warp_wgmma_block = 243.89;
  double warp_row = 0.28022;

  /// Cycles for each byte that an SM gets from L2, and the share of `a` that multicast leaves.
  double per_byte = 0.0083036;
  double multicast = 0.93519;

  /// The cycles for each byte that nothing hides. Under a power limit, loads slow the clock.
  double throttle_per_byte = 0.0025854;

  /// The share of the nominal bandwidth that memory delivers, and the cycles that a load takes.
  double memory_share = 1.105;
  double load_latency = 309.41;

  /// The share by which memory is slower if a stage takes only one block from each panel's part.
  double short_runs = 0.11327;

  /// The cycles for each stage that an mma.sync kernel cannot hide.
  double per_mma_stage = 16.155;

  /// Cycles for each tile, for each of its sums, and for each round of several.
  double per_tile = 560.75;
  double per_sum = 0.14548;
  double per_round = 92.074;

  /// The share of a stage's time that passes before the first one can be used.
  double first_stage = 0.019015;

  /// Microseconds that a cluster adds.
  double cluster = 0.41628;

  /// The higher this is, the better the other limits hide behind the tightest.
  double overlap = 2.4724;
};

}  // namespace tilejit::gemm::packed
