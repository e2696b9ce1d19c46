#pragma once

// A scan in one pass. A block keeps its tile in shared memory, where each thread has a stretch of
// it: it adds that up, learns what comes before, and goes through it again.
//
// Generated above: In, Out and T; combine; the distribution Stretch; kThreads and kHasTma; and
// kOutOffset, which is 0 where the output can take the input's place.

#include "ptx/cluster.cuh"
#include "ptx/overlap.cuh"
#include "scan/prefix.cuh"
#include "scan/staging.cuh"

constexpr int kWarps = kThreads / 32;
constexpr int kRun = run_length<Out, run_length<In, Stretch::run_across>>;

struct Tile {
  u32 row;
  u32 index;  // In its row.
  u32 count;
  const In* in;
  Out* out;
};

TJ_DEVICE Tile find_tile(const ScanParams& p, u32 number) {
  const u32 row = number / p.tiles_per_row;
  const u32 index = number % p.tiles_per_row;
  const i64 first = i64{index} * Stretch::columns;
  return {row, index, static_cast<u32>(min(p.length - first, i64{Stretch::columns})),
          static_cast<const In*>(p.in) + row * p.in_pitch + first,
          static_cast<Out*>(p.out) + row * p.out_pitch + first};
}

TJ_DEVICE void load_run(T (&values)[kRun], int slot) {
  unpack_run<In, kRun>(
      values, *shared_pointer<Run<In, kRun>>(Stretch::column(threadIdx.x, slot) * sizeof(In)));
}

TJ_DEVICE T total_of_stretch() {
  Prefix total = {};
#pragma unroll
  for (int slot = 0; slot < Stretch::slots; slot += kRun) {
    T values[kRun];
    load_run(values, slot);
#pragma unroll
    for (const T value : values) total = {total.before(value), true};
  }
  return total.value;
}

// The row's earlier tiles, combined. For the whole block.
TJ_DEVICE Prefix earlier_tiles(const ScanParams& p, const Tile& tile, T total) {
  if constexpr (kWarps > kScanLevels) {
    if (p.tiles_per_row == 1) return {};
    if constexpr (kHasTma) {
      if (p.state == nullptr) {
        __shared__ T totals[32];
        if (threadIdx.x < p.tiles_per_row) *in_block(totals + tile.index, threadIdx.x) = total;
        sync_cluster_memory();
        return combine_lanes<8>(totals[lane_index()], tile.index);
      }
    }
    __shared__ Prefix levels[kScanLevels];
    const TileTree tree(p, tile.row, tile.index);
    const u32 warp = warp_index();
    if (warp == kScanLevels) tree.publish(total);
    if (warp < kScanLevels) levels[warp] = tree.left_siblings(warp);
    __syncthreads();
    return levels[3].then(levels[2]).then(levels[1]).then(levels[0]);
  } else {
    return {};
  }
}

template <bool Exclusive>
TJ_DEVICE void scan_stretch(Prefix running) {
#pragma unroll
  for (int slot = 0; slot < Stretch::slots; slot += kRun) {
    T values[kRun];
    load_run(values, slot);
#pragma unroll
    for (T& value : values) {
      const T next = running.before(value);
      value = Exclusive ? running.value : next;
      running = {next, true};
    }
    *shared_pointer<Run<Out, kRun>>(kOutOffset + Stretch::column(threadIdx.x, slot) * sizeof(Out)) =
        pack_run<Out, kRun>(values);
  }
}

// The thread that holds a row's last element leaves the carry, unrounded.
TJ_DEVICE void leave_carry(const ScanParams& p, const Tile& tile, Prefix running) {
  if (tile.index + 1 != p.tiles_per_row || (tile.count - 1) / Stretch::slots != threadIdx.x) return;
#pragma unroll 1
  for (u32 i = Stretch::column(threadIdx.x, 0); i < tile.count; ++i) {
    running = {running.before(convert<T>(shared_pointer<In>(0)[i])), true};
  }
  static_cast<T*>(p.carry_out)[tile.row] = running.value;
}

TJ_DEVICE void scan_tile(const ScanParams& p, const Tile& tile) {
  __shared__ T warp_totals[kWarps];
  const T inclusive = scan_warp(total_of_stretch());
  if (lane_index() == 31) warp_totals[threadIdx.x / 32] = inclusive;
  __syncthreads();
  const T of_warps = scan_warp<kWarps>(warp_totals[lane_index() % kWarps]);

  Prefix running = {{}, p.is_exclusive};
  memcpy(&running.value, &p.initial, sizeof(T));
  if (p.carry_in != nullptr) running = {static_cast<const T*>(p.carry_in)[tile.row], true};
  running = running.then(earlier_tiles(p, tile, from_lane(of_warps, kWarps - 1)))
                .then({from_lane(of_warps, threadIdx.x / 32 - 1), threadIdx.x >= 32})
                .then({from_lane(inclusive, lane_index() - 1), lane_index() > 0});
  if (p.carry_out != nullptr) leave_carry(p, tile, running);
  if (p.is_exclusive) {
    scan_stretch<true>(running);
  } else {
    scan_stretch<false>(running);
  }
}

TJ_DEVICE void run_scan(const ScanParams& p) {
  __shared__ u64 barrier_word;
  __shared__ u32 ticket;
  const Barrier barrier = {static_cast<u32>(__cvta_generic_to_shared(&barrier_word))};
  if constexpr (kHasTma) {
    if (threadIdx.x == 0) {
      barrier.init(1);
      publish_barriers();
    }
    // Tiles come from L2, so that no tile keeps its successors waiting on a slow read of memory.
    const u32 ahead = blockIdx.x + (threadIdx.x == 1 ? p.prefetch_distance : 0);
    if ((threadIdx.x == 1 || (threadIdx.x == 2 && ahead < p.prefetch_distance)) &&
        ahead < p.tiles) {
      const Tile tile = find_tile(p, ahead);
      prefetch_part(tile.in, tile.count);
    }
    if (p.tiles_per_row > 1 && p.state == nullptr) sync_cluster();
  }
  wait_for_previous_kernel();
  let_next_kernel_start();

  for (u32 turn = blockIdx.x, use = 0; turn < p.tiles; turn += gridDim.x, ++use) {
    // With tickets, a tile only ever waits for tiles that have started.
    if (threadIdx.x == 0)
      ticket = p.state == nullptr ? turn : atomicAdd(reinterpret_cast<u32*>(p.state), 1U);
    __syncthreads();
    const Tile tile = find_tile(p, ticket);
    stage_in(0, tile.in, tile.count, barrier, use);
    scan_tile(p, tile);
    stage_out(tile.out, kOutOffset, tile.count);
  }
}
