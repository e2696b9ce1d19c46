#pragma once

// A scan in one pass. A block keeps its tile in shared memory, where each thread owns a stretch of
// consecutive elements. The thread reduces its stretch, obtains the prefix of everything before it,
// and then goes through the stretch again to write the results.
//
// Generated above: In, Out and T; combine; the distribution Stretch; kThreads and kHasTma; and
// kOutOffset, which is 0 where the output can take the input's place.

#include "ptx/cluster.cuh"
#include "ptx/overlap.cuh"
#include "scan/prefix.cuh"
#include "scan/staging.cuh"

constexpr int kWarps = kThreads / 32;
constexpr int kRun = run_length<Out, run_length<In, Stretch::run_across>>;

constexpr u32 kOfWarp = Stretch::columns / kWarps;

struct Tile {
  u32 row;
  u32 index;  // In its row.
  u32 count;

  // This warp's part.
  const In* in;
  Out* out;
  u32 part_count;
};

TJ_DEVICE Tile find_tile(const ScanParams& p, u32 number) {
  const u32 row = number / p.tiles_per_row;
  const u32 index = number % p.tiles_per_row;
  const i64 first = i64{index} * Stretch::columns;
  const u32 count = min(p.length - first, i64{Stretch::columns});
  const u32 skipped = min(warp_index() * kOfWarp, count);
  return {row,
          index,
          count,
          static_cast<const In*>(p.in) + row * p.in_pitch + first + skipped,
          static_cast<Out*>(p.out) + row * p.out_pitch + first + skipped,
          min(count - skipped, kOfWarp)};
}

// In chained mode every tile waits for the earlier ones, so one slow load delays them all. Each
// tile therefore prefetches a later tile into L2. If it were much further ahead, it would be
// evicted before it was used.
constexpr u32 kTilesAhead = 48;

TJ_DEVICE void prefetch_tile(const ScanParams& p, u32 number) {
  const Tile tile = find_tile(p, number);
  prefetch_part(tile.in, tile.part_count);
}

// There is one barrier for each warp's loads, and one for the totals sent within a cluster.
TJ_DEVICE Barrier barrier_at(u32 index) {
  __shared__ u64 words[kWarps + 1];
  return {shared_address(words + index)};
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

// Each of the next three functions combines the totals of the row's earlier tiles. The whole block
// calls them.

TJ_DEVICE Prefix earlier_in_cluster(const ScanParams& p, const Tile& tile, T total) {
  __shared__ u32 totals[32][kWordsOfT];
  const Barrier barrier = barrier_at(kWarps);
  if (threadIdx.x == 0) barrier.arrive_expecting(tile.index * sizeof(totals[0]));
  if (threadIdx.x > tile.index && threadIdx.x < p.tiles_per_row)
    move_by_words(total, [&](int i, u32 word) {
      send_to_block(threadIdx.x, shared_address(&totals[tile.index][i]), word, barrier);
      return word;
    });
  barrier.wait(0);
  return combine_lanes<8>(
      move_by_words(total, [&](int i, u32 /*word*/) { return totals[lane_index()][i]; }),
      tile.index);
}

TJ_DEVICE Prefix earlier_of_few(const TileTree& tree, u32 index) {
  __shared__ T families[32];
  const u32 warp = warp_index();
  const u32 own = index / 32;
  if (warp <= own)
    families[warp] = combine_lanes(tree.read_family(0, warp), warp < own ? 32 : index % 32).value;
  __syncthreads();
  return combine_lanes<kWarps>(families[lane_index()], (index + 31) / 32);
}

TJ_DEVICE Prefix earlier_of_many(const TileTree& tree) {
  __shared__ Prefix levels[kScanLevels];
  if (const u32 warp = warp_index(); warp < kScanLevels) levels[warp] = tree.left_siblings(warp);
  __syncthreads();
  return levels[3].then(levels[2]).then(levels[1]).then(levels[0]);
}

// The number of tiles alone fixes the order in which they are combined.
TJ_DEVICE Prefix earlier_tiles(const ScanParams& p, const Tile& tile, T total) {
  if (32 * kWarps < kFewScanTiles || p.tiles_per_row == 1) return {};
  if constexpr (kHasTma) {
    if (p.mode == ScanMode::cluster) return earlier_in_cluster(p, tile, total);
  }
  const TileTree tree(p, tile.row, tile.index);
  if (p.mode == ScanMode::use_totals) {
    wait_for_previous_kernel();
    let_next_kernel_start();
  } else if (warp_index() == kWarps - 1) {
    tree.publish(total);
  }
  if (p.mode == ScanMode::leave_totals) return {};
  return p.tiles_per_row <= kFewScanTiles ? earlier_of_few(tree, tile.index)
                                          : earlier_of_many(tree);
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

// The thread that holds the last element of a row's piece writes the carry for the next piece, in
// the accumulator's type.
TJ_DEVICE void leave_carry(const ScanParams& p, const Tile& tile, Prefix running) {
  if (tile.index + 1 != p.tiles_per_row || (tile.count - 1) / Stretch::slots != threadIdx.x) return;
#pragma unroll 1
  for (u32 i = Stretch::column(threadIdx.x, 0); i < tile.count; ++i) {
    running = {running.before(convert<T>(shared_pointer<In>(0)[i])), true};
  }
  static_cast<T*>(p.carry_out)[tile.row] = running.value;
}

TJ_DEVICE void scan_tile(const ScanParams& p, const Tile& tile, u32 use) {
  __shared__ T warp_totals[kWarps];
  const u32 warp = warp_index();
  stage_in(warp * kOfWarp * sizeof(In), tile.in, tile.part_count, barrier_at(warp), use);
  const T inclusive = scan_warp(total_of_stretch());
  if (lane_index() == 31) warp_totals[warp] = inclusive;
  __syncthreads();
  const T of_warps = scan_warp<kWarps>(warp_totals[lane_index() % kWarps]);

  Prefix running = {{}, p.is_exclusive};
  memcpy(&running.value, &p.initial, sizeof(T));
  if (p.carry_in != nullptr) running = {static_cast<const T*>(p.carry_in)[tile.row], true};
  running = running.then(earlier_tiles(p, tile, from_lane(of_warps, kWarps - 1)))
                .then({from_lane(of_warps, warp - 1), warp > 0})
                .then({from_lane(inclusive, lane_index() - 1), lane_index() > 0});
  if (p.mode == ScanMode::leave_totals) return;
  if (p.carry_out != nullptr) leave_carry(p, tile, running);
  if (p.is_exclusive) {
    scan_stretch<true>(running);
  } else {
    scan_stretch<false>(running);
  }
  stage_out(tile.out, kOutOffset + warp * kOfWarp * sizeof(Out), tile.part_count,
            p.mode == ScanMode::chained);
}

TJ_DEVICE void run_scan(const ScanParams& p) {
  __shared__ u32 ticket;
  if constexpr (kHasTma) {
    // Prefetching before the wait speeds up a short scan, but slows down a long chained one.
    if (p.mode == ScanMode::cluster || p.mode == ScanMode::leave_totals)
      prefetch_tile(p, blockIdx.x);
    if (threadIdx.x <= kWarps) {
      barrier_at(threadIdx.x).init(1);
      publish_barriers();
    }
    if (p.tiles_per_row > 1 && p.mode == ScanMode::cluster) sync_cluster();
  }
  // A `use_totals` launch can read the input without waiting: the launch before it has already
  // waited for the input, and writes only the totals.
  if (p.mode != ScanMode::use_totals) {
    wait_for_previous_kernel();
    let_next_kernel_start();
  }

  for (u32 turn = blockIdx.x, use = 0; turn < p.tiles; turn += gridDim.x, ++use) {
    // With tickets, a tile only ever waits for tiles that have started.
    if (threadIdx.x == 0)
      ticket = p.mode == ScanMode::chained ? atomicAdd(reinterpret_cast<u32*>(p.state), 1U) : turn;
    __syncthreads();
    if constexpr (kHasTma) {
      if (p.mode == ScanMode::chained && ticket + kTilesAhead < p.tiles)
        prefetch_tile(p, ticket + kTilesAhead);
    }
    scan_tile(p, find_tile(p, ticket), use);
  }
}
