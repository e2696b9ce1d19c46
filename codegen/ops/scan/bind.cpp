#include "codegen/ops/scan/bind.hpp"

#include <algorithm>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"
#include "templates/scan/params.cuh"

namespace tilejit::scan {
namespace {

/// The largest cluster that a whole GPU with clusters is sure to launch.
constexpr int kMostInCluster = 8;

/// An input of up to this many bytes stays in L2, so reading it twice in two launches is faster
/// than one chained launch.
constexpr int kMostReadTwice = 8 << 20;

/// Picks the smallest tile that holds the piece, or a medium tile if one cluster of those holds it.
int kernel_for(const Types& types, int64_t piece) {
  constexpr int kLargest = kShapes.size() - 1;
  for (int kernel = 0; kernel < kLargest; ++kernel) {
    const int tiles = kernel + 1 == kLargest ? kMostInCluster : 1;
    if (piece <= tiles * Footprint(kShapes[kernel], types).elements) return kernel;
  }
  return kLargest;
}

/// Lays out one tree for each row in `params`.
void plan_state(ScanParams& params, int64_t rows, int64_t tiles_per_row, DType accumulator) {
  for (int level = 0; level < kScanLevels; ++level) {
    params.level_starts[level + 1] =
        params.level_starts[level] + ceil_div(tiles_per_row, 1 << 5 * level);
  }
  params.state_words =
      1 + rows * params.level_starts[kScanLevels] * ceil_div(size_of(accumulator), 4);
}

}  // namespace

bool has_room_for_clusters(const Target& target) {
  // A cluster must fit in one GPC, and those of a MIG slice may be small. But such a GPU has at
  // most eight GPCs, so with this many SMs one of them is large enough.
  return target.has_tma() && target.sm_count >= 8 * kMostInCluster;
}

Cut::Cut(const Scan& problem, int64_t length)
    : types_(problem),
      length_(length),
      piece_(std::min(length, problem.split)),
      kernel_(kernel_for(types_, piece_)),
      tile_(kShapes[kernel_], types_) {}

int64_t Cut::pieces() const { return ceil_div(length_, piece_); }

int64_t Cut::tiles_per_piece() const { return ceil_div(piece_, tile_.elements); }

int64_t Cut::carry_bytes(int64_t rows) const { return pieces() > 1 ? 8 * rows : 0; }

int64_t Cut::workspace_bytes(int64_t rows) const {
  ScanParams params{};
  if (tiles_per_piece() > 1) plan_state(params, rows, tiles_per_piece(), types_.accumulator);
  return 2 * carry_bytes(rows) + 8 * params.state_words;
}

void Cut::bind(const Call& call, bool gpu_has_clusters, Launcher launch) const {
  const Tensor& in = call.tensor("in");
  const Tensor& out = call.tensor("out");
  const int64_t rows = extent_at(in, 1);
  const bool has_clusters = gpu_has_clusters && call.options.sm_budget == 0;
  const auto needs_state = [&](int64_t tiles) {
    return tiles > (has_clusters ? kMostInCluster : 1);
  };
  char* workspace = pieces() > 1 || needs_state(tiles_per_piece())
                        ? call.workspace(workspace_bytes(rows))
                        : nullptr;

  for (int64_t piece = 0; piece < pieces(); ++piece) {
    ScanParams params{};
    params.in = static_cast<const char*>(in.data()) + piece * piece_ * size_of(types_.in);
    params.out = static_cast<char*>(out.data()) + piece * piece_ * size_of(types_.out);
    params.in_pitch = stride_at(in, 1);
    params.out_pitch = stride_at(out, 1);
    params.length = std::min(piece_, length_ - piece * piece_);
    params.tiles_per_row = ceil_div(params.length, tile_.elements);
    params.tiles = rows * params.tiles_per_row;
    if (piece > 0) params.carry_in = workspace + piece % 2 * carry_bytes(rows);
    if (piece + 1 < pieces()) params.carry_out = workspace + (piece + 1) % 2 * carry_bytes(rows);
    params.is_exclusive = call.has("initial");
    params.initial = call.element("initial", types_.accumulator, 0)[0];

    const auto run = [&](ScanMode mode) {
      params.mode = mode;
      launch({.kernel = kernel_,
              .blocks = call.blocks_for(params.tiles),
              .threads = tile_.threads,
              .cluster = mode == ScanMode::cluster ? static_cast<int>(params.tiles_per_row) : 1,
              .shared_bytes = tile_.shared_bytes,
              .overlap = call.options.overlap,
              .arguments = {&params}});
    };
    if (!needs_state(params.tiles_per_row)) {
      run(ScanMode::cluster);
      continue;
    }
    params.state = reinterpret_cast<unsigned long long*>(workspace + 2 * carry_bytes(rows));
    plan_state(params, rows, params.tiles_per_row, types_.accumulator);
    if (params.tiles_per_row <= kFewScanTiles &&
        rows * params.length * size_of(types_.in) <= kMostReadTwice) {
      run(ScanMode::leave_totals);
      run(ScanMode::use_totals);
    } else {
      launch({.kernel = kClearKernel,
              .blocks = call.blocks_for(ceil_div(params.state_words, 4 * kClearThreads)),
              .threads = kClearThreads,
              .overlap = call.options.overlap,
              .arguments = {&params}});
      run(ScanMode::chained);
    }
  }
}

}  // namespace tilejit::scan
