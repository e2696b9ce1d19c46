#pragma once

// The producer warp. A stage holds kDepth blocks of K for each of the kWays parts that are being
// summed at once.
//
// Generated above: kPacking, kParts, kWays, kDepth, the shared tile TileA, and TileWalk.

#include "gemm/hopper/stage_ring.cuh"
#include "gemm/output_tile.cuh"
#include "gemm/packed/params.cuh"
#include "ptx/bulk.cuh"
#include "ptx/overlap.cuh"
#include "ptx/tma_slices.cuh"

constexpr int kStrips = kTileN / kStripRows;
constexpr int kRounds = kParts / kWays;
constexpr int kCopyBytes = kDepth * kPacking.block_bytes();

// A stage's weights lie as [matrices][strips][ways][depth] blocks. Each run of kDepth is one copy.
constexpr int kCopies = kMatrices * kStrips * kWays;
static_assert(kCopies <= 32);

TJ_DEVICE const char* weights_of(const Params& p, OutputTile tile, int matrix) {
  const GemmOperand& b = matrix == 0 ? p.b[0] : p.b[1];
  return static_cast<const char*>(b.data) + tile.group * b.batch_stride;
}

// The loads of one tile. Each lane makes one of the copies.
class TileLoads {
 public:
  TJ_DEVICE TileLoads(const Params& p, const PackedParams& q, OutputTile tile)
      : p_(p), q_(q), matrix_(p.a.batch_stride != 0 ? tile.batch : 0), row_(tile.m) {
    const int copy = lane_index();
    // A tile that hangs over the edge takes the last strip again.
    const int strip = min(tile.n / kStripRows + copy / kWays % kStrips, q.shape.strips - 1);
    const i64 block = i64{strip} * q.shape.blocks + copy % kWays * q.part_blocks;
    mine_ = weights_of(p, tile, copy / (kWays * kStrips)) + block * kBlockBytes;
  }

  // `block` is where the first way's share of the stage starts in K.
  TJ_DEVICE void open_and_load_b(const StageRing& stage, int block) const {
    if (lane_index() == 0) stage.full().arrive_expecting(p_.bytes_per_stage);
    __syncwarp();
    if (lane_index() < kCopies) {
      bulk_load(stage.b(0) + lane_index() * kCopyBytes, mine_ + i64{block} * kBlockBytes,
                kCopyBytes, stage.full(), l2_policy(p_.b_is_read_once));
    }
  }

  TJ_DEVICE void prefetch_b(int block, int count) const {
    if (count > 0 && lane_index() < kCopies)
      bulk_prefetch(mine_ + block * kBlockBytes, count * kBlockBytes);
  }

  // The two blocks of a pair take the boxes in turn, and multicast them.
  TJ_DEVICE void load_a(const TensorMap& map, const StageRing& stage, int block) const {
    if (!elect_one()) return;
    const bool is_shared = p_.grid.cluster.shares_a;
    const int box = q_.slices_in_box;
#pragma unroll 1
    for (u32 i = is_shared ? blockIdx.x % 2 * box : 0; i < kWays * kSlices;
         i += is_shared ? 2 * box : box) {
      const int slice = 2 * (block + i / kSlices * q_.part_blocks) + i % kSlices;
      const SliceOrigin at = {q_.map_has_slices ? 0 : 64 * slice, row_,
                              q_.map_has_slices ? slice : 0, matrix_};
      tma_load_slices(stage.a() + i * TileA::offset(0, 64), map, at, stage.full(), is_shared);
    }
  }

 private:
  static constexpr int kSlices = 2 * kDepth;
  static constexpr int kBlockBytes = kCopyBytes / kDepth;

  const Params& p_;
  const PackedParams& q_;
  int matrix_;
  int row_;
  const char* mine_;
};

TJ_DEVICE void produce(const Params& p, const PackedParams& q, const TensorMap& a_map) {
  TileWalk walk(p);

  // Keep memory busy while the previous kernel finishes. If the weights are constant, their first
  // blocks are loaded into the ring. Constant or not, the blocks after those are prefetched into
  // L2.
  int opened = min(q.part_blocks, p.early_steps * kDepth);
  if (p.early_steps + p.prefetch_steps > 0) {
    const TileLoads loads(p, q, walk.tile());
    StageRing early(p.stages);
#pragma unroll 1
    for (int block = 0; block < opened; block += kDepth, early.advance())
      loads.open_and_load_b(early, block);
    loads.prefetch_b(opened, min(q.part_blocks - opened, p.prefetch_steps * kDepth));
  }
  wait_for_previous_kernel();
  let_next_kernel_start();

  StageRing ring(p.stages);
  for (; !walk.done(); walk.next()) {
    const TileLoads loads(p, q, walk.tile());
#pragma unroll 1
    for (int round = 0; round < kRounds; ++round, opened = 0) {
      const int first = round * kWays * q.part_blocks;
#pragma unroll 1
      for (int block = 0; block < q.part_blocks; block += kDepth, ring.advance()) {
        if (block >= opened) {
          ring.wait_until_empty();
          loads.open_and_load_b(ring, first + block);
        }
        loads.load_a(a_map, ring, first + block);
      }
    }
  }

  // A block must not exit while its partners' consumers can still signal its barriers.
  if (size_of(p.grid.cluster) > 1) {
#pragma unroll 1
    for (int i = 0; i < p.stages; ++i, ring.advance()) ring.wait_until_empty();
  }
}
