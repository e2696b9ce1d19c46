#pragma once

#include "ptx/tma.cuh"

// A tile's first element in a batch of matrices.
struct TileOrigin {
  int batch;
  int row;
  int column;
};

// Whether both blocks of a pair want this tile, and if so which half of each box is this block's to
// fetch. The tensor map's box is then half as many lines.
struct Sharing {
  bool is_shared = false;
  u32 half = 0;
};

// Calls `move(offset, origin)` for each TMA box of a shared tile, starting at `first_line` of it.
template <class Tile, class Move>
TJ_DEVICE void for_each_box(TileOrigin at, int first_line, Move move) {
#pragma unroll
  for (int strip = 0; strip < (Tile::row_major ? Tile::columns : Tile::rows);
       strip += Tile::box_width) {
    if constexpr (Tile::row_major) {
      move(Tile::offset(first_line, 0) + Tile::offset(0, strip),
           BoxOrigin{at.column + strip, at.row + first_line, at.batch});
    } else {
      move(Tile::offset(0, first_line) + Tile::offset(strip, 0),
           BoxOrigin{at.row + strip, at.column + first_line, at.batch});
    }
  }
}

// One thread starts to load a whole shared tile. Elements outside the matrix become zero.
template <class Tile>
TJ_DEVICE void tma_load_tile(u32 tile, const TensorMap& map, TileOrigin at, Barrier barrier,
                             Sharing sharing, u64 policy) {
  if (sharing.is_shared) {
    for_each_box<Tile>(at, sharing.half * (Tile::box_lines / 2), [&](u32 offset, BoxOrigin box) {
      tma_load_for_pair(tile + offset, map, box, barrier, policy);
    });
  } else {
    for_each_box<Tile>(at, 0, [&](u32 offset, BoxOrigin box) {
      tma_load(tile + offset, map, box, barrier, policy);
    });
  }
}

// One thread asks L2 for what `tma_load_tile` would fetch.
template <class Tile>
TJ_DEVICE void tma_prefetch_tile(const TensorMap& map, TileOrigin at, Sharing sharing) {
  for_each_box<Tile>(at, sharing.is_shared ? sharing.half * (Tile::box_lines / 2) : 0,
                     [&](u32 /*offset*/, BoxOrigin box) { tma_prefetch(map, box); });
}

// One thread starts to store a whole shared tile. Rows outside the matrix are dropped, and so are
// columns, but only in whole runs of 16 bytes: the rest of a row's last run is written.
template <class Tile>
TJ_DEVICE void tma_store_tile(const TensorMap& map, TileOrigin at, u32 tile) {
  for_each_box<Tile>(at, 0, [&](u32 offset, BoxOrigin box) { tma_store(map, box, tile + offset); });
}
