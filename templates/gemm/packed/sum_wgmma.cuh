#pragma once

// wgmma takes the weights from registers. A warpgroup decodes the next few steps while the tensor
// cores work on the last few.
//
// Generated above: Wgmma, and kStepsAtOnce.

#include "gemm/packed/consumer.cuh"
#include "ptx/wgmma.cuh"

static_assert(kDepth == 1);

TJ_DEVICE void sum_part(const Params& p, int blocks, const Consumer& me, Sums& sums,
                        StageRing& ring) {
  Barrier previous = {};
#pragma unroll 1
  for (int block = 0; block < blocks; ++block, ring.advance()) {
    ring.wait_until_full();
    const WarpWeights weights(me, ring, 0);
    const u64 rows = describe<TileA>(me.a(ring, 0), 0);
#pragma unroll
    for (int first = 0; first < kBlockSteps; first += kStepsAtOnce) {
      constexpr int kCount = WarpWeights::kCount;
      u32 fragments[kStepsAtOnce * kCount][4];
#pragma unroll
      for (int i = 0; i < kStepsAtOnce * kCount; ++i)
        weights.decode(fragments[i], i % kCount, first + i / kCount);
      wgmma_begin();
#pragma unroll
      for (int i = 0; i < kStepsAtOnce * kCount; ++i) {
        Wgmma::issue(WarpWeights::sums_for(sums, i % kCount), fragments[i],
                     advance<TileA>(rows, 0, 16 * (first + i / kCount)));
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (first == 0 && block > 0) release_stage(p, previous);
    }
    previous = ring.empty();
  }
  wgmma_wait<0>();
  if (blocks > 0) release_stage(p, previous);
#pragma unroll
  for (int i = 0; i < kMatrices; ++i) pin(sums[i]);
}
