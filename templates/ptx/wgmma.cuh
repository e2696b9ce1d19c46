#pragma once

#include "ptx/base.cuh"

// The instruction itself is generated, in the one shape that a kernel uses.

TJ_DEVICE void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

TJ_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
TJ_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving reads of an accumulator above the wait for it.
template <int Slots>
TJ_DEVICE void pin(f32 (&accumulator)[Slots]) {
#pragma unroll
  for (int slot = 0; slot < Slots; ++slot) asm volatile("" : "+f"(accumulator[slot])::"memory");
}

// The descriptor of the part of a shared tile that starts at `row`, a multiple of 8.
template <class Tile>
TJ_DEVICE u64 describe(u32 tile, u32 row) {
  constexpr u32 kAddressMask = 0x3ffff;
  return Tile::descriptor | ((tile + Tile::offset(row, 0)) & kAddressMask) / 16;
}

// Advances a descriptor by a multiple of 8 rows, and by a multiple of one wgmma's columns.
template <class Tile>
TJ_DEVICE u64 advance(u64 descriptor, u32 rows, u32 columns) {
  return descriptor + Tile::offset(rows, columns) / 16;
}

// Issues the wgmmas of `tall · wideᵀ`, two shared tiles. This warpgroup takes as many slabs of 64
// rows of `tall`, from `first_row`, as the accumulator holds. If the tile has fewer rows than that,
// wgmma reads on into whatever follows, which only spoils rows that are never stored.
template <class Wgmma, class Tall, class Wide, int Slots>
TJ_DEVICE void start_product(f32 (&accumulator)[Slots], u32 tall_tile, u32 wide_tile, u32 first_row,
                             bool accumulate) {
  const u64 tall = describe<Tall>(tall_tile, first_row);
  const u64 wide = describe<Wide>(wide_tile, 0);
  wgmma_begin();
#pragma unroll
  for (int k = 0; k < Tall::columns; k += Wgmma::depth) {
#pragma unroll
    for (int slab = 0; slab < Slots / Wgmma::slots; ++slab) {
      Wgmma::issue(accumulator + slab * Wgmma::slots, advance<Tall>(tall, 64 * slab, k),
                   advance<Wide>(wide, 0, k), accumulate || k > 0);
    }
  }
  wgmma_commit();
}

// A whole warpgroup changes the number of registers that each of its threads has.
template <int Registers>
TJ_DEVICE void raise_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
TJ_DEVICE void lower_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
