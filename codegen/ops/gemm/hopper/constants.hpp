#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file. They
// describe the hardware, and no shape appears among them. cost.cpp shows how each is used.

namespace tilejit::gemm::hopper {

struct Constants {
  /// The rates that the model works with: cycles for each nominal cycle, bytes from memory for each
  /// nominal byte, and bytes from L2 in a nominal cycle.
  double clock_share = 0.93428;
  double memory_share = 1.0467;
  double l2_bytes_per_cycle = 4401;

  /// Cycles that a block spends on a stage, beside those of its wgmmas.
  double per_line_written = 0.22922;  ///< TMA's writes compete with wgmma's reads.
  double turnaround = 92.588;         ///< A small-M kernel waits for each stage's wgmmas to end.
  double lone_gap = 32.156;           ///< A lone warpgroup has no other to fill its gaps.
  double round_of_partials = 91.653;
  double per_scale = 10.753;

  /// Cycles that a block spends on a tile, beside those of its stages.
  double epilogue = 723.58;
  double per_sum = 0.029946;
  double per_sum_in_narrowest_chunks = 0.050915;
  double per_line_past_k = 3.1301;

  /// Factors on the bytes that pass through L2.
  double l2_per_byte_written = 1.0944;
  double multicast = 0.56383;
  double merged_of_a = 0.61307;
  double merged_of_b = 0.84876;
  double off_line = 1.438;  ///< For rows that are no multiple of 128 bytes long.
  double drift = 0.45575;

  /// Factors on the time that memory takes, and the microseconds that a head start can hide.
  double memory_per_byte_written = 0.37544;
  double rereads_of_b = 0.13125;
  double per_idle_sm = 0.13082;
  double per_idle_sm_squared = 0.13864;
  double per_row_of_b = 0.00013651;
  double head_start = 0.38415;

  /// The shares of shared memory's time, and of L2's, that are lost again to a slower clock.
  double throttle_by_shared = 0.1443;
  double throttle_by_l2 = 0.062124;

  /// Microseconds for a block to find a tile, where only the device knows its weights.
  double per_routed_tile = 0.45;

  /// Microseconds to set up a launch, and to store its last tile.
  double start = 0.93393;
  double start_when_full = 0.53164;
  double start_hidden = 0.11327;
  double start_of_large_cluster = 0.15743;
  double per_stage = 0.014429;
  double per_chunk = 0.06989;
  double per_staged_output = 2.8919e-05;
  double per_swapped_f32_output = 5.7918e-05;
  double per_f32_output = 0.00010099;
};

}  // namespace tilejit::gemm::hopper
