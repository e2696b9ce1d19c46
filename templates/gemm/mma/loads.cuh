#pragma once

// All threads fill a stage, 16 bytes at a time. Rows past the edge keep what they held, since their
// sums are never stored. Columns past K become zeros.
//
// Generated above: TileA, TileB, Stage, and the distributions CopyA and CopyB.

#include "gemm/output_tile.cuh"
#include "ptx/overlap.cuh"
#include "ptx/shared.cuh"
#include "tile/swizzle.cuh"
#include "tile/unaligned.cuh"

// One thread's runs of one operand, step after step.
template <class Tile, class Copy>
class OperandLoads {
 public:
  static constexpr int kSize = sizeof(typename Tile::Element);
  static constexpr int kRun = 16 / kSize;
  static constexpr int kRuns = Copy::slots / kRun;

  OperandLoads() = default;

  TJ_DEVICE OperandLoads(const GemmOperand& operand, int matrix, int first_row, int end_row)
      : pitch_(operand.pitch * kSize), rows_left_(end_row - first_row - row(0)) {
    const char* corner = static_cast<const char*>(operand.data) +
                         matrix * operand.batch_stride * kSize + distance(first_row, 0);
    const int rows = min(end_row - first_row, Tile::rows);
    next_ = corner + distance(row(0), column(0));
    is_aligned_ = (reinterpret_cast<u64>(corner) | pitch_) % 16 == 0;
    has_whole_runs_ = is_aligned_ && (Tile::row_major || rows % kRun == 0);
  }

  // Whether `start_run` may be used for a step that ends within K.
  TJ_DEVICE bool has_whole_runs() const { return has_whole_runs_; }

  // A step's runs must be started in order, since each moves the address on to the next.
  template <bool HasAllRows>
  TJ_DEVICE void start_run(u32 tile, int run) {
    const int down = Copy::row(0, run * kRun);
    const int across = Copy::column(0, run * kRun);
    const u32 to = tile + moved_by<Tile>(Tile::offset(row(0), column(0)), down, across);
    if (HasAllRows || down < rows_left_) copy_async(to, next_);
    const int slot = (run + 1) % kRuns * kRun;
    next_ += distance(int(Copy::row(0, slot)) - down,
                      int(Copy::column(0, slot)) - across + (slot == 0 ? kTileK : 0));
  }

  // Takes any operand, and any step. Only an aligned one is copied asynchronously.
  TJ_DEVICE void copy_carefully(u32 tile, int columns_left) {
    if (is_aligned_) {
      copy_aligned(tile, columns_left);
    } else {
      copy_unaligned(tile, columns_left);
    }
    next_ += distance(0, kTileK);
  }

  // Has L2 fetch some steps of whole runs.
  TJ_DEVICE void prefetch(int steps) const {
#pragma unroll 1
    for (int i = 0; i < steps * kRuns; ++i) {
      if (Copy::row(0, i % kRuns * kRun) < rows_left_)
        prefetch_into_l2(address_of(i % kRuns) + distance(0, i / kRuns * kTileK));
    }
  }

 private:
  TJ_DEVICE void copy_aligned(u32 tile, int columns_left) const {
#pragma unroll 1
    for (int run = 0; run < kRuns; ++run) {
      const u32 to = tile + Tile::offset(row(run), column(run));
      const i64 left = bytes_left(run, columns_left);
      if (left > 0) copy_async(to, address_of(run), min(left, i64{16}));
      if (left <= 0) store_shared(to, {});
    }
  }

  // As many loads are in flight as the sums leave registers for.
  TJ_DEVICE void copy_unaligned(u32 tile, int columns_left) const {
    constexpr int kMost = sizeof(Sums) <= 32 * sizeof(f32) ? 8 : 1;
    constexpr int kBatch = kRuns < kMost ? kRuns : kMost;
#pragma unroll 1
    for (int first = 0; first < kRuns; first += kBatch) {
      Words<16> runs[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i)
        runs[i] = load_unaligned(address_of(first + i), bytes_left(first + i, columns_left));
#pragma unroll
      for (int i = 0; i < kBatch; ++i)
        store_shared(tile + Tile::offset(row(first + i), column(first + i)), runs[i].words);
    }
  }

  static TJ_DEVICE int row(int run) { return Copy::row(threadIdx.x, run * kRun); }
  static TJ_DEVICE int column(int run) { return Copy::column(threadIdx.x, run * kRun); }

  TJ_DEVICE i64 distance(i64 rows, i64 columns) const {
    return Tile::row_major ? rows * pitch_ + columns * kSize : columns * pitch_ + rows * kSize;
  }

  TJ_DEVICE const char* address_of(int run) const {
    return next_ + distance(Copy::row(0, run * kRun), Copy::column(0, run * kRun));
  }

  // From the run's start to the end of its line.
  TJ_DEVICE i64 bytes_left(int run, int columns_left) const {
    const int rows = rows_left_ - int(Copy::row(0, run * kRun));
    const int columns = columns_left - column(run);
    return min(rows, columns) > 0 ? i64{Tile::row_major ? columns : rows} * kSize : 0;
  }

  const char* next_;
  i64 pitch_;
  int rows_left_;
  bool is_aligned_;
  bool has_whole_runs_;
};

// Fills the stages of one output tile, in order.
class StageLoads {
 public:
  TJ_DEVICE StageLoads(const Params& p, OutputTile tile)
      : a_(p.a, tile.batch, tile.m, tile.m_end), whole_steps_(p.k / kTileK), columns_left_(p.k) {
    if (!a_.has_whole_runs()) whole_steps_ = 0;
#pragma unroll
    for (int i = 0; i < kMatrices; ++i) {
      b_[i] = LoadsB(p.b[i], tile.group, tile.n, p.n);
      if (!b_[i].has_whole_runs()) whole_steps_ = 0;
    }
  }

  // The first steps, which end within K and whose runs are all aligned.
  TJ_DEVICE int whole_steps() const { return whole_steps_; }

  TJ_DEVICE void prefetch_weights(int steps) const {
#pragma unroll
    for (const LoadsB& weights : b_) weights.prefetch(min(steps, whole_steps_));
  }

  // Starts one of `Shares` shares of the next step's copies. It must be one of the whole steps.
  template <int Shares, bool HasAllRows>
  TJ_DEVICE void start_share(u32 stage, int share) {
    constexpr int kOfB = kMatrices * LoadsB::kRuns;
    constexpr int kInShare = (kOfB + LoadsA::kRuns + Shares - 1) / Shares;
#pragma unroll
    for (int j = 0; j < kInShare; ++j) {
      const int i = share * kInShare + j;
      if (i < kOfB) {
        b_[i / LoadsB::kRuns].template start_run<HasAllRows>(stage + Stage::b(i / LoadsB::kRuns),
                                                             i % LoadsB::kRuns);
      } else if (i < kOfB + LoadsA::kRuns) {
        a_.template start_run<HasAllRows>(stage, i - kOfB);
      }
    }
    if (share == Shares - 1) columns_left_ -= kTileK;
  }

  // Copies any step. Past the last, it does nothing.
  TJ_DEVICE void copy(u32 stage, int step) {
    if (step < whole_steps_) {
      start_share<1, false>(stage, 0);
      return;
    }
    if (columns_left_ <= 0) return;
    a_.copy_carefully(stage, columns_left_);
#pragma unroll
    for (int i = 0; i < kMatrices; ++i) b_[i].copy_carefully(stage + Stage::b(i), columns_left_);
    columns_left_ -= kTileK;
  }

 private:
  using LoadsA = OperandLoads<TileA, CopyA>;
  using LoadsB = OperandLoads<TileB, CopyB>;

  LoadsA a_;
  LoadsB b_[kMatrices];
  int whole_steps_;
  int columns_left_;
};
