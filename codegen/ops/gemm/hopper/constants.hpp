#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file. They
// describe the hardware, and no shape appears among them. cost.cpp shows how each is used.

namespace tilejit::gemm::hopper {

struct Constants {
  /// The rates that the model works with: cycles for each nominal cycle, bytes from memory for each
  /// nominal byte, and bytes from L2 in a nominal cycle.
  double clock_share = 0.984848484848;
  double memory_share = 1.14328358209;
  double l2_bytes_per_cycle = 4378.78787879;

  /// Cycles that a block spends on a stage, beside those of its wgmmas.
  double per_line_written = 0.21;  ///< TMA's writes compete with wgmma's reads.
  double turnaround = 105;         ///< A small-M kernel waits for each stage's wgmmas to end.
  double lone_gap = 39;            ///< A lone warpgroup has no other to fill its gaps.
  double round_of_partials = 65;
  double per_scale = 11.7;

  /// Cycles that a block spends on a tile, beside those of its stages.
  double epilogue = 900;
  double per_sum = 0.047;
  double per_sum_in_narrowest_chunks = 0.081;
  double per_line_past_k = 1.44;

  /// Factors on the bytes that pass through L2.
  double l2_per_byte_written = 0.63;
  double multicast = 0.53;
  double merged_of_a = 0.66;
  double merged_of_b = 0.91;
  double off_line = 1.4;  ///< For rows that are no multiple of 128 bytes long.
  double drift = 0.3;

  /// Factors on the time that memory takes, and the microseconds that a head start can hide.
  double memory_per_byte_written = 0.5;
  double rereads_of_b = 0.23;
  double per_idle_sm = 0.15;
  double per_idle_sm_squared = 0.18;
  double per_row_of_b = 0.000254;
  double head_start = 0.38;

  /// The shares of shared memory's time, and of L2's, that are lost again to a slower clock.
  double throttle_by_shared = 0.219;
  double throttle_by_l2 = 0.066;

  /// Microseconds for a block to find a tile, where only the device knows its weights.
  double per_routed_tile = 0.45;

  /// Microseconds to set up a launch, and to store its last tile.
  double start = 0.77;
  double start_when_full = 0.645;
  double start_hidden = 0.145;
  double start_of_large_cluster = 0.144;
  double per_stage = 0.0136;
  double per_chunk = 0.057;
  double per_staged_output = 3.9e-05;
  double per_swapped_f32_output = 6.2e-05;
  double per_f32_output = 0.000104;
};

}  // namespace tilejit::gemm::hopper
