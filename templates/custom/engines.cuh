#pragma once

// TMA and wgmma on typed tiles, for users' kernels. docs/kernels.md is the manual of this file.

#include "custom/sync.cuh"
#include "ptx/wgmma.cuh"
#include "tile/tiles.cuh"
#include "tile/tma_tile.cuh"

template <class Tile>
struct LoadMap : TensorMap {};

template <class Tile>
struct StoreMap : TensorMap {};

// Each copy of a tile that TMA loads has a barrier, which completes one phase for each use of the
// copy.
template <class Tile>
TJ_DEVICE Barrier barrier_of(Shared<Tile> tile) {
  return {dynamic_shared_memory() + Tile::barriers + 8 * (tile.use % Tile::copies)};
}

TJ_DEVICE void set_up_barriers(u32 first, u32 count) {
  for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
    Barrier{dynamic_shared_memory() + first + 8 * i}.init(1);
  }
  publish_barriers();
  __syncthreads();
}

// TMA reaches memory through another proxy than ordinary loads and stores do, and no barrier orders
// the two. This fence does, for all accesses to shared or global memory that the calling thread has
// made or has synchronised with. Without a state space it would compile to a GPU-wide memory
// barrier.
TJ_DEVICE void tilejit_fence_before_tma() {
  asm volatile("fence.proxy.async.global; fence.proxy.async.shared::cta;" ::: "memory");
}

template <class Tile>
TJ_DEVICE void tma_load(Shared<Tile> to, const LoadMap<Tile>& from, int row, int column,
                        int batch = 0) {
  if (threadIdx.x == 0) {
    tilejit_fence_before_tma();
    barrier_of(to).arrive_expecting(Tile::rows * Tile::columns * sizeof(typename Tile::Element));
    tma_load_tile<Tile>(dynamic_shared_memory() + to.start(), from, {batch, row, column},
                        barrier_of(to), {}, l2_policy(false));
  }
}

template <class Tile>
TJ_DEVICE void tma_wait(Shared<Tile> tile) {
  barrier_of(tile).wait(tile.use / Tile::copies % 2);
}

template <class Tile>
TJ_DEVICE void tma_store(const StoreMap<Tile>& to, Shared<Tile> from, int row, int column,
                         int batch = 0) {
  tilejit_sync::sync_shared();
  if (threadIdx.x == 0) {
    tilejit_fence_before_tma();
    tma_store_tile<Tile>(to, {batch, row, column}, dynamic_shared_memory() + from.start());
    commit_tma_stores();
    wait_for_tma_stores<0>();
  }
  __syncthreads();
}

template <class Spec>
TJ_DEVICE void wgmma(Registers<Spec, f32>& sum, Shared<typename Spec::Left> a,
                     Shared<typename Spec::Right> b) {
  constexpr int kRowsEach = Spec::rows / (Spec::threads / 128);
  pin(sum.values);
  start_product<typename Spec::Instruction, typename Spec::Left, typename Spec::Right>(
      sum.values, dynamic_shared_memory() + a.start(), dynamic_shared_memory() + b.start(),
      warp_index() % (Spec::threads / 32) / 4 * kRowsEach, true);
  wgmma_wait<0>();
  pin(sum.values);
}
