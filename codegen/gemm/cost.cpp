// The cost model. Its constants were fitted by least squares to timings on an H100, as
// docs/performance.md describes. They describe the machine, and no shape appears among them.

#include "codegen/gemm/cost.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

constexpr double kCyclesPerMicrosecond = 1890;
constexpr double kMemoryBytesPerMicrosecond = 3.5e6;
constexpr double kL2BytesPerMicrosecond = 12.6e6;

/// One block's wgmmas over one stage, counted in chains that cover a line of 128 bytes.
struct Chains {
  double count;
  double wide;  ///< The N of each wgmma.
  int warpgroups;

  explicit Chains(const Footprint& kernel) {
    const Tile& tile = kernel.tile;
    const int slabs = ceil_div(tile.tall(), 64);
    count = slabs * kernel.strips * kernel.matrices * tile.k * kernel.element_bytes / 128.0;
    wide = double(tile.wide()) / kernel.strips;
    warpgroups = std::min(slabs, 2);
  }

  double arithmetic_cycles() const { return count * 2 * wide; }
  double reading_cycles() const { return count * (64 + wide); }
};

int64_t rows_of_a(const Footprint& kernel, const Work& work) {
  return kernel.is_grouped ? kernel.tile.m : std::min<int64_t>(kernel.tile.m, work.m);
}

/// The lines of 128 bytes that a tile loads for so much of K.
double lines_for(int64_t k, const Footprint& kernel, const Work& work) {
  const int64_t rows = rows_of_a(kernel, work) + kernel.matrices * kernel.tile.n;
  return double(rows * k * kernel.element_bytes) / 128;
}

/// The cycles that one block spends on one stage.
double stage_cycles(const Footprint& kernel, const Work& work) {
  constexpr double kPerLineWritten = 0.19;  // TMA shares shared memory with wgmma.
  constexpr double kTurnaround = 88;
  constexpr double kRoundOfPieces = 64;
  constexpr double kPerScale = 9.2;

  const Chains chains(kernel);
  const bool is_small = kernel.tile.family == Family::small_m;
  const double tensor =
      std::max(chains.arithmetic_cycles(),
               chains.reading_cycles() + kPerLineWritten * lines_for(kernel.tile.k, kernel, work));
  // Small-M tiles wait for each stage's wgmmas, and a lone warpgroup has no other to fill a gap.
  if (kernel.element_bytes == 2)
    return tensor + kTurnaround * (is_small ? 1 : chains.warpgroups == 1 ? 0.5 : 0);

  const double scales =
      kernel.has_block_scales ? chains.wide / (is_small ? 4 : scale_run(kernel.tile)) : 0;
  return tensor + chains.count / chains.warpgroups *
                      (kRoundOfPieces / kernel.pieces_in_flight + kPerScale * scales);
}

/// The cycles that one block spends on one tile.
double hopper_tile_cycles(const Footprint& kernel, const Work& work) {
  constexpr double kEpilogue = 840;
  constexpr double kPerChunk = 77;
  constexpr double kPerSum = 0.022;
  constexpr double kPerSumInNarrowestChunks = 0.040;
  constexpr double kPerLinePastK = 2.5;

  const Tile& tile = kernel.tile;
  const int64_t stages = ceil_div(work.k, tile.k);
  const bool is_narrow = kernel.out_box && kernel.out_box->width == 16;
  return double(stages) * stage_cycles(kernel, work) +
         kPerLinePastK * lines_for(stages * tile.k - work.k, kernel, work) + kEpilogue +
         kPerChunk * kernel.chunks +
         (is_narrow ? kPerSumInNarrowestChunks : kPerSum) * tile.m * kernel.matrices * tile.n;
}

/// Those of groups are launched on every SM, but may not all find a tile.
double busy_blocks(const Schedule& schedule) {
  return double(ceil_div(schedule.units, schedule.waves) * schedule.cluster.size());
}

double l2_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  constexpr double kBytesPerWrite = 4.9;
  constexpr double kOffLine = 1.45;  // For rows that do not start on a line.
  constexpr double kMulticast = 0.66;
  // L2 merges many of the requests that blocks make for one tile, until they drift apart.
  const double unmerged = 0.52 + 0.2 * (1 - 1 / double(schedule.waves));
  const auto share = [&](bool is_shared, int together, int64_t readers) {
    return is_shared
               ? kMulticast
               : (unmerged + (1 - unmerged) / double(readers)) * (1 - 0.2 * (1 - 1.0 / together));
  };
  const Cluster cluster = schedule.cluster;
  const double rows =
      double(rows_of_a(kernel, work)) *
          share(cluster.shares_a(), cluster.columns, schedule.unit_columns) +
      kernel.matrices * kernel.tile.n * share(cluster.shares_b(), cluster.rows, schedule.unit_rows);
  const int64_t in_row = work.k * kernel.element_bytes;
  const double read = rows * double(in_row) * (in_row % 128 != 0 ? kOffLine : 1) *
                      double(schedule.units * schedule.cluster.size());
  const double written = kBytesPerWrite * double(work.batch) * double(work.m) * double(work.n);
  return (read + written) / kL2BytesPerMicrosecond;
}

double memory_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  // An operand that several units read costs more than one pass, and so do short pieces of rows.
  // Idle SMs leave gaps.
  constexpr double kRereadA = 0.77;
  const double reread_b = schedule.cluster.shares_a() ? 0.53 : 0.14;
  constexpr double kBytesPerPiece = 2;
  constexpr double kBytesPerWrite = 2;
  constexpr double kIdle = 0.16;
  const auto m = double(work.m);
  const auto n = double(work.n);
  const double a = m * (1 + kRereadA * (1 - 1 / double(schedule.unit_columns)));
  const double b = kernel.matrices * n * (1 + reread_b * (1 - 1 / double(schedule.unit_rows))) *
                   (1 + kBytesPerPiece / (kernel.tile.k * kernel.element_bytes));
  const double bytes = double(work.batch) *
                       ((a + b) * double(work.k) * kernel.element_bytes + kBytesPerWrite * m * n);
  const double idle = work.sms / busy_blocks(schedule) - 1;
  return bytes / kMemoryBytesPerMicrosecond * (1 + kIdle * idle);
}

/// Arithmetic and traffic draw power, which slows the clock.
double throttled_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work,
                              double l2) {
  const double stages =
      double(schedule.units * schedule.cluster.size()) * double(ceil_div(work.k, kernel.tile.k));
  const Chains chains(kernel);
  const double cycles = 0.067 * chains.arithmetic_cycles() + 0.03 * chains.reading_cycles();
  return stages * cycles / work.sms / kCyclesPerMicrosecond + 0.16 * l2;
}

/// Setting up, and storing the last tile.
double ends_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  // The next kernel sets up early on the SMs that are free.
  const double crowded = std::max(2 - double(work.sms) / schedule.blocks, 0.0);
  return 0.68 + 0.41 * crowded + (schedule.cluster.size() > 1 ? 0.05 : 0) +
         0.022 * schedule.stages + 41e-6 * double(rows_of_a(kernel, work) * kernel.tile.n);
}

Estimate estimate_general(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  constexpr double kLaterWave = 0.69;  // Blocks that share an SM hide each other's stalls.
  const Tile& tile = kernel.tile;
  const int b_rows = kernel.matrices * tile.n;
  const double per_step = 1.48 * (tile.m + b_rows) + 0.018 * tile.m * b_rows;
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
  // The three overlap, but not perfectly: the 5-norm is the longest, plus a little for a close
  // second.
  const auto fifth = [](double x) { return x * x * x * x * x; };
  const double busy = std::pow(fifth(mma) + fifth(l2) + fifth(memory), 0.2) +
                      throttled_microseconds(kernel, schedule, work, l2);
  const double longest = std::max({mma, l2, memory});
  return {ends_microseconds(kernel, schedule, work) + busy, longest == mma  ? "tensor cores"
                                                            : longest == l2 ? "L2"
                                                                            : "memory"};
}

double summing_microseconds(int64_t outputs, int parts) {
  return 1.63 + double(outputs) * (1.65e-6 + 0.72e-6 * parts);
}

}  // namespace tilejit::gemm
