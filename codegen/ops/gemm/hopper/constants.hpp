#pragma once

// The fitted constants of the cost model. scripts/refit rewrites the numbers in this file. They
// describe the hardware, and no shape appears among them. cost.cpp shows how each is used.

namespace tilejit::gemm::hopper {

struct Constants {
  /// The rates that the model works with: cycles for each nominal cycle, bytes from memory for each
  /// nominal byte, and bytes from L2 in a nominal cycle.
  double clock_share = 0.95473;
  double memory_share = 1.0509;
  double l2_bytes_per_cycle = 4363.3;

  /// Cycles that a block spends on a stage, beside those of its wgmmas.
  double per_line_written = 0.23411;  ///< TMA's writes compete with wgmma's reads.
  double turnaround = 98.193;         ///< A small-M kernel waits for each stage's wgmmas to end.
  double lone_gap = 34.926;           ///< A lone warpgroup has no other to fill its gaps.
  double round_of_partials = 100.7;
  double per_scale = 10.532;

  /// Cycles that a block spends on a tile, beside those of its stages.
  double epilogue = 809.72;
  double per_sum = 0.036302;
  double per_sum_in_narrowest_chunks = 0.057712;
  double per_line_past_k = 2.4354;

  /// Factors on the bytes that pass through L2.
  double l2_per_byte_written = 0.96757;
  double multicast = 0.55376;
  double merged_of_a = 0.6202;
  double merged_of_b = 0.84924;
  double off_line = 1.4367;  ///< For rows that are no multiple of 128 bytes long.
  double drift = 0.3652;

  /// Factors on the time that memory takes, and the microseconds that a head start can hide.
  double memory_per_byte_written = 0.41901;
  double rereads_of_b = 0.15882;
  double per_idle_sm = 0.12991;
  double per_idle_sm_squared = 0.14165;
  double per_row_of_b = 0.0001659;
  double head_start = 0.36579;

  /// The shares of shared memory's time, and of L2's, that are lost again to a slower clock.
  double throttle_by_shared = 0.15158;
  double throttle_by_l2 = 0.064538;

  /// Microseconds for a block to find a tile, where only the device knows its weights.
  double per_routed_tile = 0.45;

  /// Microseconds to set up a launch, and to store its last tile.
  double start = 0.92148;
  double start_when_full = 0.53959;
  double start_hidden = 0.12528;
  double start_of_large_cluster = 0.15426;
  double per_stage = 0.013404;
  double per_chunk = 0.066933;
  double per_staged_output = 2.9661e-05;
  double per_swapped_f32_output = 5.9709e-05;
  double per_f32_output = 0.00010069;
};

}  // namespace tilejit::gemm::hopper
