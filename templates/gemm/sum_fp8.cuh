#pragma once

// Products of FP8 numbers. The tensor cores keep too few bits of a long sum, so they sum only 128
// of K at a time. Each such piece is then scaled, and added to the total in f32.
//
// Generated above: kPiecesInFlight, as many as the registers hold; `piece_scale`; and Epilogue.

#include "gemm/output_tile.cuh"
#include "gemm/stage_ring.cuh"
#include "ptx/wgmma.cuh"

// What one wgmma's registers hold of a stage: a part of the tile, with one matrix, over one block.
struct Piece {
  // The slabs of a tall tile, or the strips of one too wide for its pieces to fit beside the total.
  static constexpr int kParts = Accumulator::slots / Wgmma::slots;
  static constexpr int kInStage = kTileK / kScaleBlock * kMatrices * kParts;

  TJ_DEVICE explicit Piece(int index)
      : block(index / kParts / kMatrices),
        matrix(index / kParts % kMatrices),
        part(index % kParts) {}

  int block;
  int matrix;
  int part;
};

using PieceSlots = f32[Wgmma::slots];

template <class Tall, class Wide>
TJ_DEVICE void issue_piece(PieceSlots& partial, Piece piece, u64 tall, u64 wide) {
  const int slab_row = kSlabs > 1 ? piece.part * 64 : 0;
  const int strip_row = kSlabs > 1 ? 0 : piece.part * 2 * Wgmma::slots;
#pragma unroll
  for (int k = 0; k < kScaleBlock; k += Wgmma::depth) {
    const int column = piece.block * kScaleBlock + k;
    Wgmma::issue(partial, advance<Tall>(tall, slab_row, column),
                 advance<Wide>(wide, strip_row, column), k > 0);
  }
}

TJ_DEVICE void issue_piece(PieceSlots& partial, Piece piece, const StageRing& stage,
                           u32 first_row) {
  // The tensor cores may be idle by now, so only one addition is left for each stage.
  const StageRing first(1);
  const auto moved = [&](u64 descriptor) {
    return descriptor >> 32 << 32 | (u32(descriptor) + stage.index() * (StageRing::kBytes / 16));
  };
  const u64 a = moved(describe<TileA>(first.a(), kSwapped ? 0 : first_row));
  const u64 b = moved(describe<TileB>(first.b(piece.matrix), kSwapped ? first_row : 0));
  if constexpr (kSwapped) {
    issue_piece<TileB, TileA>(partial, piece, b, a);
  } else {
    issue_piece<TileA, TileB>(partial, piece, a, b);
  }
}

// Whether the wait for the next stage hides behind this one's wgmmas. Those of two warpgroups that
// share a narrow tile are too short for that.
constexpr bool kLooksAhead = kSwapped || kTileM == 64 || kMatrices * kTileN > 64;

// Adds the pieces from `first` on. While one warpgroup adds, the other has the tensor cores.
TJ_DEVICE void add_pieces(const Params& p, Sums& sums, const StageRing& stage, u32 first_row,
                          int first, bool has_next_stage) {
  const bool is_last = first + kPiecesInFlight == Piece::kInStage;
  PieceSlots partials[kPiecesInFlight];
  PieceSlots scales[kPiecesInFlight];  // Most slots have the same, and so share a register.
  wgmma_begin();
#pragma unroll
  for (int i = 0; i < kPiecesInFlight; ++i) {
    issue_piece(partials[i], Piece(first + i), stage, first_row);
  }
  wgmma_commit();
  if constexpr (kLooksAhead) {
    // Even a wait that is over at once pays: ptxas would put the last wgmma behind the scales'
    // loads, but moves nothing across a loop.
    StageRing awaited = stage;
    if (is_last && has_next_stage) awaited.advance();
    awaited.wait_until_full();
  }
#pragma unroll
  for (int i = 0; i < kPiecesInFlight; ++i) {
    const Piece piece(first + i);
#pragma unroll
    for (int slot = 0; slot < Wgmma::slots; ++slot) {
      scales[i][slot] =
          piece_scale(stage, piece.block, piece.matrix, piece.part * Wgmma::slots + slot);
    }
  }
  wgmma_wait<0>();
  if (is_last) release(stage.empty(), size_of(p.grid.cluster));
#pragma unroll
  for (int i = 0; i < kPiecesInFlight; ++i) {
    const Piece piece(first + i);
    f32* total = sums[piece.matrix] + piece.part * Wgmma::slots;
    pin(partials[i]);
#pragma unroll
    for (int slot = 0; slot < Wgmma::slots; ++slot) {
      total[slot] = fmaf(partials[i][slot], scales[i][slot], total[slot]);
    }
  }
}

// Takes one tile's stages from the ring.
TJ_DEVICE void sum_products(const Params& p, Sums& sums, StageRing& ring, u32 first_row,
                            Epilogue& /*holds_nothing*/) {
  clear(sums);
  if (kLooksAhead && p.k > 0) ring.wait_until_full();
#pragma unroll 1
  for (int step = 0; step < step_count(p); ++step, ring.advance()) {
    if (!kLooksAhead) ring.wait_until_full();
#pragma unroll
    for (int first = 0; first < Piece::kInStage; first += kPiecesInFlight) {
      add_pieces(p, sums, ring, first_row, first, step + 1 < step_count(p));
    }
  }
}
