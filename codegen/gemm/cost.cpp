// The cost model. Its constants were fitted by least squares to `tilejit-calibrate` on an H100, as
// docs/performance.md describes. They describe the machine, and no shape appears among them.

#include "codegen/gemm/cost.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

constexpr double kCyclesPerMicrosecond = 1760;
constexpr double kMemoryBytesPerMicrosecond = 3.32e6;
constexpr double kL2BytesPerMicrosecond = 13.7e6;
constexpr double kElementBytes = 2;

/// The cycles that one block spends on one tile.
double hopper_tile_cycles(const Tile& tile, const Work& work) {
  constexpr double kStageTurnaround = 66;  // Only small-M tiles wait for each stage's wgmmas.
  constexpr double kEpilogue = 1210;
  constexpr double kEpiloguePerElement = 0.028;
  constexpr double kPerLinePastK = 7.4;

  const bool is_swapped = tile.family == Family::small_m;
  const int slabs = ceil_div(is_swapped ? tile.n : tile.m, 64);
  const double wide = is_swapped ? tile.m : tile.n;
  // A wgmma takes as long as its arithmetic, or as reading its operands at 128 bytes a cycle.
  const double per_step = slabs * std::max(wide / 2, (64 + wide) / 4);
  const auto stages = double(ceil_div(work.k, tile.k));
  const double lines_past_k =
      (stages * tile.k - double(work.k)) / 64 * double(std::min<int64_t>(tile.m, work.m) + tile.n);
  return stages * (per_step * tile.k / 16 + (is_swapped ? kStageTurnaround : 0)) +
         kPerLinePastK * lines_past_k + kEpilogue + kEpiloguePerElement * tile.m * tile.n;
}

double l2_microseconds(const Tile& tile, const Schedule& schedule, const Work& work) {
  // L2 merges many of the requests that neighbours make anyway, so multicast saves well under half.
  constexpr double kShared = 0.85;
  const double a_rows = double(std::min<int64_t>(tile.m, work.m));
  const double rows = a_rows * (schedule.pairing == Pairing::share_a ? kShared : 1) +
                      tile.n * (schedule.pairing == Pairing::share_b ? kShared : 1);
  const auto tiles = double(schedule.units * schedule.cluster());
  return tiles * rows * double(work.k) * kElementBytes / kL2BytesPerMicrosecond;
}

double memory_microseconds(const Schedule& schedule, const Work& work) {
  // An operand that several units read costs more than one pass, and idle SMs leave gaps.
  constexpr double kRereadA = 1.48;
  constexpr double kRereadB = 0.27;
  constexpr double kWrite = 1.53;
  constexpr double kIdle = 0.113;
  const auto m = double(work.m);
  const auto n = double(work.n);
  const double a = m * (1 + kRereadA * (1 - 1 / double(schedule.unit_columns)));
  const double b = n * (1 + kRereadB * (1 - 1 / double(schedule.unit_rows)));
  const double elements = double(work.batch) * ((a + b) * double(work.k) + kWrite * m * n);
  const double idle = double(work.sms) / schedule.blocks - 1;
  return elements * kElementBytes / kMemoryBytesPerMicrosecond * (1 + kIdle * idle);
}

double launch_microseconds(const Schedule& schedule, const Work& work) {
  // With half of the SMs free, the next kernel sets up on them.
  const bool is_crowded = 2 * schedule.blocks > work.sms;
  return 0.78 + (is_crowded ? 0.40 : 0) + (schedule.cluster() > 1 ? 0.31 : 0);
}

Estimate estimate_general(const Tile& tile, const Schedule& schedule, const Work& work) {
  constexpr double kLaterWave = 0.69;  // Blocks that share an SM hide each other's stalls.
  const double per_step = 1.38 * (tile.m + tile.n) + 0.017 * tile.m * tile.n;
  const auto steps = double(round_up(std::max<int64_t>(work.k, 1), tile.k)) / 16;
  const double waves = 1 + kLaterWave * double(schedule.waves - 1);
  return {1.3 + waves * steps * per_step / kCyclesPerMicrosecond, "instructions"};
}

}  // namespace

Estimate estimate(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  const Tile& tile = kernel.tile;
  if (tile.family == Family::general) return estimate_general(tile, schedule, work);

  const double mma =
      double(schedule.waves) * hopper_tile_cycles(tile, work) / kCyclesPerMicrosecond;
  const double l2 = l2_microseconds(tile, schedule, work);
  const double memory = memory_microseconds(schedule, work);
  // The three overlap, but not perfectly: the 4-norm is the longest, plus a little for a close
  // second.
  const auto fourth = [](double x) { return x * x * x * x; };
  const double busy = std::sqrt(std::sqrt(fourth(mma) + fourth(l2) + fourth(memory)));
  const double longest = std::max({mma, l2, memory});
  return {launch_microseconds(schedule, work) + busy, longest == mma  ? "tensor cores"
                                                      : longest == l2 ? "L2"
                                                                      : "memory"};
}

}  // namespace tilejit::gemm
