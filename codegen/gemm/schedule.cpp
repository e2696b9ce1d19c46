#include "codegen/gemm/schedule.hpp"

#include <algorithm>

#include "codegen/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

/// A band this tall makes a wave of large tiles about square, and its rows of a fit in L2.
constexpr int kBandRows = 2048;

/// Up to this M, time goes to reading b, and a head start on it pays. Above, it delays a.
constexpr int kMostRowsToPrefetchFor = 128;

/// About what memory delivers to one SM between two kernels. More queues in front of a.
constexpr int kPrefetchBytesInRow = 1024;
constexpr int kPrefetchBytes = 96 * 1024;

/// A ring that cannot fill early is faster short: its first stage does not wait behind the rest.
constexpr int kShortRingBytes = 160 * 1024;

}  // namespace

Schedule make_schedule(const Footprint& kernel, Pairing pairing, const Work& work) {
  const Tile& tile = kernel.tile;
  const int unit_m = tile.m * (pairing == Pairing::share_b ? 2 : 1);
  const int unit_n = tile.n * (pairing == Pairing::share_a ? 2 : 1);
  Schedule schedule = {.pairing = pairing,
                       .unit_rows = ceil_div(work.m, unit_m),
                       .unit_columns = ceil_div(work.n, unit_n)};
  schedule.units = work.batch * schedule.unit_rows * schedule.unit_columns;
  const int at_once = work.sms / schedule.cluster();
  schedule.waves = ceil_div(schedule.units, at_once);
  // The smallest grid with that many waves is no slower, and leaves SMs to others.
  schedule.blocks = static_cast<int>(ceil_div(schedule.units, schedule.waves)) * schedule.cluster();
  // Several general blocks fit on an SM, but only a persistent grid can keep to a budget.
  if (tile.family == Family::general && work.has_whole_gpu) {
    schedule.blocks = static_cast<int>(schedule.units);
  }
  schedule.band = static_cast<int>(std::min<int64_t>(kBandRows / unit_m, schedule.unit_rows));

  const bool is_short =
      tile.family == Family::small_m && !work.constant_weights && !kernel.is_grouped;
  schedule.stages = is_short ? kernel.stages_within(kShortRingBytes) : kernel.max_stages;
  if (kernel.is_grouped) {
    // Any group may have more rows than the typical one, and no block knows its weights early.
    schedule.blocks = std::max(schedule.blocks, at_once * schedule.cluster());
    schedule.band =
        static_cast<int>(std::min<int64_t>(kBandRows / unit_m, kMaxExtent / schedule.unit_columns));
  } else if (work.m <= kMostRowsToPrefetchFor) {
    const int bytes_in_row =
        std::min(kPrefetchBytesInRow, kPrefetchBytes / (kernel.matrices * tile.n));
    schedule.prefetch_steps = bytes_in_row / kernel.element_bytes / tile.k;
  }
  return schedule;
}

}  // namespace tilejit::gemm
