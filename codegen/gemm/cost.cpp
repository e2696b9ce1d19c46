// The cost model. Its constants were fitted by least squares to timings on an H100, as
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
constexpr double kSmBytesPerCycle = 64;

/// A wgmma takes as long as its arithmetic, or as reading its operands at 128 bytes a cycle.
double wgmma_cycles(double wide) { return std::max(wide / 2, (64 + wide) / 4); }

/// The cycles that one block spends on one stage.
double stage_cycles(const Footprint& kernel) {
  constexpr double kStageTurnaround = 66;  // Only small-M tiles wait for each stage's wgmmas.
  constexpr double kRoundOfPieces = 120;
  constexpr double kPerPromotion = 1.3;
  constexpr double kPerScale = 6;
  constexpr double kUnhidden = 0.15;

  const Tile& tile = kernel.tile;
  const bool is_swapped = tile.family == Family::small_m;
  const int slabs = ceil_div(is_swapped ? tile.n : tile.m, 64);
  const double wide = double(is_swapped ? tile.m : tile.n) / kernel.strips;
  const double products =
      slabs * kernel.strips * kernel.matrices * tile.k * kernel.element_bytes / 128.0;
  const double tensor = products * 4 * wgmma_cycles(wide);
  if (kernel.element_bytes == 2) return tensor + (is_swapped ? kStageTurnaround : 0);

  // A warpgroup waits for each round of FP8 pieces and adds them up. A second one fills the gap.
  const int warpgroups = std::min(slabs, 2);
  const double scales = !kernel.has_block_scales ? 0
                        : is_swapped             ? wide / 4
                                                 : wide / scale_run(tile);
  const double adding =
      products / warpgroups *
      (kRoundOfPieces / kernel.pieces_in_flight + kPerPromotion * wide / 2 + kPerScale * scales);
  return std::max(tensor + kUnhidden * adding, tensor / warpgroups + adding);
}

/// The cycles that one block spends on one tile.
double hopper_tile_cycles(const Footprint& kernel, const Work& work) {
  constexpr double kEpilogue = 1210;
  constexpr double kEpiloguePerElement = 0.028;
  constexpr double kPerLinePastK = 7.4;

  const Tile& tile = kernel.tile;
  const int b_rows = kernel.matrices * tile.n;
  const auto stages = double(ceil_div(work.k, tile.k));
  const double lines_past_k = (stages * tile.k - double(work.k)) * kernel.element_bytes / 128 *
                              double(std::min<int64_t>(tile.m, work.m) + b_rows);
  return stages * stage_cycles(kernel) + kPerLinePastK * lines_past_k + kEpilogue +
         kEpiloguePerElement * tile.m * b_rows;
}

/// Those of groups are launched on every SM, but may not all find a tile.
int64_t busy_blocks(const Schedule& schedule) {
  return ceil_div(schedule.units, schedule.waves) * schedule.cluster();
}

double l2_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  // L2 merges many of the requests that neighbours make anyway, so multicast saves well under half.
  constexpr double kShared = 0.85;
  const Tile& tile = kernel.tile;
  const double a_rows = double(kernel.is_grouped ? tile.m : std::min<int64_t>(tile.m, work.m));
  const double rows =
      a_rows * (schedule.pairing == Pairing::share_a ? kShared : 1) +
      kernel.matrices * tile.n * (schedule.pairing == Pairing::share_b ? kShared : 1);
  const auto tiles = double(schedule.units * schedule.cluster());
  // However idle the others are, an SM takes in only so much.
  return rows * double(work.k) * kernel.element_bytes *
         std::max(tiles / kL2BytesPerMicrosecond,
                  double(schedule.waves) / kSmBytesPerCycle / kCyclesPerMicrosecond);
}

double memory_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  // An operand that several units read costs more than one pass, and idle SMs leave gaps.
  constexpr double kRereadA = 1.48;
  constexpr double kRereadB = 0.27;
  constexpr double kBytesPerWrite = 3.06;
  constexpr double kIdle = 0.113;
  const auto m = double(work.m);
  const auto n = double(work.n);
  const double a = m * (1 + kRereadA * (1 - 1 / double(schedule.unit_columns)));
  const double b = kernel.matrices * n * (1 + kRereadB * (1 - 1 / double(schedule.unit_rows)));
  const double bytes = double(work.batch) *
                       ((a + b) * double(work.k) * kernel.element_bytes + kBytesPerWrite * m * n);
  const double idle = double(work.sms) / double(busy_blocks(schedule)) - 1;
  return bytes / kMemoryBytesPerMicrosecond * (1 + kIdle * idle);
}

double launch_microseconds(const Schedule& schedule, const Work& work) {
  // With half of the SMs free, the next kernel sets up on them.
  const bool is_crowded = 2 * schedule.blocks > work.sms;
  return 0.78 + (is_crowded ? 0.40 : 0) + (schedule.cluster() > 1 ? 0.31 : 0);
}

Estimate estimate_general(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  constexpr double kLaterWave = 0.69;  // Blocks that share an SM hide each other's stalls.
  const Tile& tile = kernel.tile;
  const int b_rows = kernel.matrices * tile.n;
  const double per_step = 1.38 * (tile.m + b_rows) + 0.017 * tile.m * b_rows;
  const auto steps = double(round_up(std::max<int64_t>(work.k, 1), tile.k)) / 16;
  const double waves = 1 + kLaterWave * double(schedule.waves - 1);
  return {1.3 + waves * steps * per_step / kCyclesPerMicrosecond, "instructions"};
}

}  // namespace

Estimate estimate(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  if (kernel.tile.family == Family::general) return estimate_general(kernel, schedule, work);

  const double mma =
      double(schedule.waves) * hopper_tile_cycles(kernel, work) / kCyclesPerMicrosecond;
  const double l2 = l2_microseconds(kernel, schedule, work);
  const double memory = memory_microseconds(kernel, schedule, work);
  // The three overlap, but not perfectly: the 4-norm is the longest, plus a little for a close
  // second.
  const auto fourth = [](double x) { return x * x * x * x; };
  const double busy = std::sqrt(std::sqrt(fourth(mma) + fourth(l2) + fourth(memory)));
  const double longest = std::max({mma, l2, memory});
  return {launch_microseconds(schedule, work) + busy, longest == mma  ? "tensor cores"
                                                      : longest == l2 ? "L2"
                                                                      : "memory"};
}

// Not fitted: a launch, one trip to L2, and the bytes at the speed of memory.
double summing_microseconds(int64_t sums) {
  return 1.5 + 4 * double(sums) / kMemoryBytesPerMicrosecond;
}

}  // namespace tilejit::gemm
