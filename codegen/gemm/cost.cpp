// The cost model. Its constants were fitted to timings on an H100, as
// docs/performance.md describes. They describe the machine, and no shape appears among them.

#include "codegen/gemm/cost.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

constexpr double kCyclesPerMicrosecond = 1950;
constexpr double kMemoryBytesPerMicrosecond = 3.83e6;
constexpr double kL2BytesPerMicrosecond = 8.67e6;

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

int64_t rows_of_b(const Footprint& kernel, const Work& work) {
  return kernel.matrices * std::min<int64_t>(kernel.tile.n, work.n);
}

/// The lines of 128 bytes that a tile loads for so much of K.
double lines_for(int64_t k, const Footprint& kernel, const Work& work) {
  const int64_t rows = rows_of_a(kernel, work) + rows_of_b(kernel, work);
  return double(rows * k * kernel.element_bytes) / 128;
}

/// The cycles that one block spends on one stage.
double stage_cycles(const Footprint& kernel, const Work& work) {
  constexpr double kPerLineWritten = 0.21;  // TMA shares shared memory with wgmma.
  constexpr double kTurnaround = 105;
  constexpr double kLoneGap = 39;
  constexpr double kRoundOfPieces = 65;
  constexpr double kPerScale = 11.7;

  const Chains chains(kernel);
  const bool is_small = kernel.tile.family == Family::small_m;
  const double tensor =
      std::max(chains.arithmetic_cycles(),
               chains.reading_cycles() + kPerLineWritten * lines_for(kernel.tile.k, kernel, work));
  // Small-M tiles wait for each stage's wgmmas, and a lone warpgroup has no other to fill a gap.
  if (kernel.element_bytes == 2)
    return tensor + (is_small ? kTurnaround : chains.warpgroups == 1 ? kLoneGap : 0);

  const double scales =
      kernel.has_block_scales ? chains.wide / (is_small ? 4 : scale_run(kernel.tile)) : 0;
  return tensor + chains.count / chains.warpgroups *
                      (kRoundOfPieces / kernel.pieces_in_flight + kPerScale * scales);
}

/// The cycles that one block spends on one tile.
double hopper_tile_cycles(const Footprint& kernel, const Work& work) {
  constexpr double kEpilogue = 900;
  constexpr double kPerSum = 0.047;
  constexpr double kPerSumInNarrowestChunks = 0.081;
  constexpr double kPerLinePastK = 1.44;

  const Tile& tile = kernel.tile;
  const int64_t stages = ceil_div(work.k, tile.k);
  const bool is_narrow = kernel.out_box && kernel.out_box->width == 16;
  return double(stages) * stage_cycles(kernel, work) +
         kPerLinePastK * lines_for(stages * tile.k - work.k, kernel, work) + kEpilogue +
         (is_narrow ? kPerSumInNarrowestChunks : kPerSum) * tile.m * kernel.matrices * tile.n;
}

/// Groups are launched on every SM, but not every block may find a tile.
double busy_share_of_sms(const Schedule& schedule, const Work& work) {
  return double(ceil_div(schedule.units, schedule.waves) * schedule.cluster.size()) / work.sms;
}

/// Of the next kernel's blocks, if it is like this one, the share that can start on a free SM.
double early_share(const Schedule& schedule, const Work& work) {
  return std::clamp(double(work.sms) / schedule.blocks - 1, 0.0, 1.0);
}

double bytes_written(const Footprint& kernel, const Work& work) {
  return double(work.batch) * double(work.m) * double(work.n) * kernel.out_bytes;
}

double fourth_root(double x) { return std::sqrt(std::sqrt(x)); }

double l2_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  constexpr double kPerByteWritten = 0.63;
  constexpr double kMulticast = 0.53;
  constexpr double kMergedOfA = 0.66;
  constexpr double kMergedOfB = 0.91;
  const int64_t in_row = work.k * kernel.element_bytes;
  const double off_line = in_row % 128 != 0 ? 1.4 : 1;
  // L2 merges the requests that blocks make for one tile until they drift apart, and most of all
  // those of a cluster.
  const double drift = 0.3 * (1 - 1 / double(schedule.waves));
  const auto unmerged = [&](int64_t units, int in_cluster, double merged) {
    return (drift + (1 - drift) / fourth_root(double(units))) *
           (1 - merged * (1 - 1.0 / in_cluster)) * off_line;
  };
  const Cluster cluster = schedule.cluster;
  const double of_a = cluster.shares_a()
                          ? kMulticast
                          : unmerged(schedule.unit_columns, cluster.columns, kMergedOfA);
  const double of_b =
      cluster.shares_b() ? kMulticast : unmerged(schedule.unit_rows, cluster.rows, kMergedOfB);
  const double rows =
      of_a * double(rows_of_a(kernel, work)) + of_b * double(rows_of_b(kernel, work));
  const double bytes = rows * double(in_row) * double(schedule.units * cluster.size()) +
                       kPerByteWritten * bytes_written(kernel, work);
  // Neighbouring SMs have one path to L2. Lone blocks are spread out, but clusters are not.
  const double spread = fourth_root(busy_share_of_sms(schedule, work));
  return bytes / kL2BytesPerMicrosecond / (cluster.size() > 1 ? spread * spread * spread : spread);
}

double memory_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  constexpr double kPerByteWritten = 0.5;
  constexpr double kHeadStart = 0.38;
  const double rereads_of_b =
      schedule.cluster.shares_a() ? 0.23 * (1 - 1 / double(schedule.unit_rows)) : 0;
  const double rows = double(work.m) + double(kernel.matrices * work.n) * (1 + rereads_of_b);
  const double bytes = double(work.batch) * rows * double(work.k * kernel.element_bytes) +
                       kPerByteWritten * bytes_written(kernel, work);
  // Idle SMs leave gaps, and so does reading a little of many rows.
  const double idle = 1 / busy_share_of_sms(schedule, work) - 1;
  const double gaps = (1 + 0.15 * idle + 0.18 * std::min(idle * idle, 1.0)) *
                      (1 + 254e-6 * double(rows_of_b(kernel, work)));
  const double time = bytes / kMemoryBytesPerMicrosecond * gaps;
  return time * time / (time + kHeadStart * early_share(schedule, work));
}

/// Reading shared memory and L2 draws power, which slows the clock.
double throttled_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work,
                              double l2) {
  const double stages =
      double(schedule.units * schedule.cluster.size()) * double(ceil_div(work.k, kernel.tile.k));
  const double cycles = stages * Chains(kernel).reading_cycles() / work.sms;
  return 0.219 * cycles / kCyclesPerMicrosecond + 0.066 * l2;
}

/// Setting up, and storing the last tile.
double ends_microseconds(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  const double start = 0.77 + 0.645 * busy_share_of_sms(schedule, work) -
                       0.145 * early_share(schedule, work) +
                       (schedule.cluster.size() > 2 ? 0.144 : 0) + 0.0136 * schedule.stages;
  const double per_output = kernel.out_bytes < 4       ? 39e-6
                            : kernel.tile.is_swapped() ? 62e-6
                                                       : 104e-6;
  const int64_t outputs = rows_of_a(kernel, work) * rows_of_b(kernel, work) / kernel.matrices;
  return start + 0.057 * kernel.chunks + per_output * double(outputs);
}

/// The three overlap, but not perfectly: a norm is the longest, plus a little for a close second.
/// Square roots, unlike `pow`, are the same on every host, and so then are the kernels chosen.
double overlapped(double mma, double l2, double memory) {
  const auto square = [](double x) { return x * x; };
  const auto fourth = [&](double x) { return square(square(x)); };
  return fourth_root(std::sqrt(square(fourth(mma)) + square(fourth(l2))) + fourth(memory));
}

Estimate estimate_general(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  constexpr double kLaterWave = 0.69;  // Blocks that share an SM hide each other's stalls.
  const Tile& tile = kernel.tile;
  const int b_rows = kernel.matrices * tile.n;
  const double per_step = 1.53 * (tile.m + b_rows) + 0.0186 * tile.m * b_rows;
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
  const double busy =
      overlapped(mma, l2, memory) + throttled_microseconds(kernel, schedule, work, l2);
  const double longest = std::max({mma, l2, memory});
  return {ends_microseconds(kernel, schedule, work) + busy, longest == mma  ? "tensor cores"
                                                            : longest == l2 ? "L2"
                                                                            : "memory"};
}

double summing_microseconds(int64_t outputs, int parts) {
  return 1.63 + double(outputs) * (1.65e-6 + 0.72e-6 * parts);
}

}  // namespace tilejit::gemm
