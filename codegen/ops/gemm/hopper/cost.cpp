#include "codegen/ops/gemm/hopper/cost.hpp"

#include <algorithm>
#include <cmath>

namespace tilejit::gemm::hopper {
namespace {

/// Square roots, unlike `pow`, give the same bits on every host. So every host chooses the same
/// kernels.
double fourth_root(double x) { return std::sqrt(std::sqrt(x)); }

/// The tensor cores, L2 and memory work at the same time, but do not hide each other perfectly. A
/// norm of their times is the longest, plus a little for a close second.
double overlapped(double mma, double l2, double memory) {
  const auto square = [](double x) { return x * x; };
  const auto fourth = [&](double x) { return square(square(x)); };
  return fourth_root(std::sqrt(square(fourth(mma)) + square(fourth(l2))) + fourth(memory));
}

class CostModel {
 public:
  CostModel(const Footprint& kernel, const Schedule& schedule, const Work& work, const Constants& c)
      : kernel_(kernel), schedule_(schedule), work_(work), c_(c) {}

  Estimate estimate() const {
    const double mma = double(schedule_.waves) * tile_cycles() / cycles_per_microsecond();
    const double l2 = l2_microseconds();
    const double memory = memory_microseconds();
    const double busy = overlapped(mma, l2, memory) + throttled_microseconds(l2);
    const double longest = std::max({mma, l2, memory});
    const double finding =
        kernel_.variant.is_routed() ? double(schedule_.waves) * c_.per_routed_tile : 0;
    return {ends_microseconds() + finding + busy, longest == mma  ? "tensor cores"
                                                  : longest == l2 ? "L2"
                                                                  : "memory"};
  }

 private:
  double cycles_per_microsecond() const { return c_.clock_share * work_.rates.megahertz; }

  /// The lines of 128 bytes that a tile loads for this much of K.
  double lines_for(int64_t k) const {
    return double(rows_of_a_ * kernel_.a_bytes(k) + rows_of_b_ * kernel_.b_bytes(k)) / 128;
  }

  double bytes_written() const {
    return double(work_.batch) * double(work_.m) *
           double(kernel_.variant.out.element.bytes_of(work_.n));
  }

  /// The cycles in which one stage's wgmmas read their operands from shared memory.
  double reading_cycles() const { return chains_ * (kSlabRows + wide_); }

  /// The cycles that one block spends on one stage.
  double stage_cycles() const {
    const int warpgroups = std::min(kernel_.slabs, 2);
    const double tensor = std::max(
        chains_ * 2 * wide_, reading_cycles() + c_.per_line_written * lines_for(kernel_.tile.k));
    if (!sums_in_parts(kernel_.variant))
      return tensor + (kernel_.is_small_m ? c_.turnaround : warpgroups == 1 ? c_.lone_gap : 0);

    const double scales =
        kernel_.scale_run > 0 ? wide_ / (kernel_.is_small_m ? 4 : kernel_.scale_run) : 0;
    return tensor + chains_ / warpgroups *
                        (c_.round_of_partials / kernel_.partials_in_flight + c_.per_scale * scales);
  }

  /// The cycles that one block spends on one tile.
  double tile_cycles() const {
    const Tile& tile = kernel_.tile;
    const bool is_narrow = kernel_.out_box && kernel_.out_box->width == 16;
    return double(steps_) * stage_cycles() +
           c_.per_line_past_k * lines_for(steps_ * tile.k - work_.k) + c_.epilogue +
           (is_narrow ? c_.per_sum_in_narrowest_chunks : c_.per_sum) * tile.m * matrices_ * tile.n;
  }

  /// The share of the requests for an operand that L2 has to serve one by one. It merges those that
  /// blocks make for one tile until the blocks drift apart, and most of all those of a cluster.
  double unmerged(int64_t units, int in_cluster, double merged, int64_t bytes_in_row) const {
    const double drift = c_.drift * (1 - 1 / double(schedule_.waves));
    return (drift + (1 - drift) / fourth_root(double(units))) *
           (1 - merged * (1 - 1.0 / in_cluster)) * (bytes_in_row % 128 != 0 ? c_.off_line : 1);
  }

  double l2_microseconds() const {
    const Cluster cluster = schedule_.cluster;
    const int64_t in_a = kernel_.a_bytes(work_.k);
    const int64_t in_b = kernel_.b_bytes(work_.k);
    const double of_a = cluster.shares_a() ? c_.multicast
                                           : unmerged(schedule_.unit_columns, cluster.columns,
                                                      c_.merged_of_a, in_a);
    const double of_b = cluster.shares_b()
                            ? c_.multicast
                            : unmerged(schedule_.unit_rows, cluster.rows, c_.merged_of_b, in_b);
    const double of_tile = of_a * double(rows_of_a_ * in_a) + of_b * double(rows_of_b_ * in_b);
    const double bytes = of_tile * double(schedule_.units * cluster.size()) +
                         c_.l2_per_byte_written * bytes_written();
    // Neighbouring SMs share one path to L2. Lone blocks are spread over the paths, but the blocks
    // of a cluster are neighbours.
    const double spread = fourth_root(busy_share_);
    return bytes / (c_.l2_bytes_per_cycle * work_.rates.megahertz) /
           (cluster.size() > 1 ? spread * spread * spread : spread);
  }

  double memory_microseconds() const {
    const double rereads =
        schedule_.cluster.shares_a() ? c_.rereads_of_b * (1 - 1 / double(schedule_.unit_rows)) : 0;
    const double read = double(work_.m * kernel_.a_bytes(work_.k)) +
                        double(matrices_ * work_.n * kernel_.b_bytes(work_.k)) * (1 + rereads);
    const double bytes = double(work_.batch) * read + c_.memory_per_byte_written * bytes_written();
    // Idle SMs leave gaps in the stream of requests, and so does reading a little of many rows.
    const double idle = 1 / busy_share_ - 1;
    const double gaps =
        (1 + c_.per_idle_sm * idle + c_.per_idle_sm_squared * std::min(idle * idle, 1.0)) *
        (1 + c_.per_row_of_b * double(rows_of_b_));
    const double time = bytes / (c_.memory_share * 1e3 * work_.rates.memory_gb_per_second) * gaps;
    return time * time / (time + c_.head_start * early_share_);
  }

  /// Reading shared memory and L2 draws power, which slows the clock.
  double throttled_microseconds(double l2) const {
    const double stages = double(schedule_.units * schedule_.cluster.size()) * double(steps_);
    const double cycles = stages * reading_cycles() / work_.sms;
    return c_.throttle_by_shared * cycles / cycles_per_microsecond() + c_.throttle_by_l2 * l2;
  }

  /// Setting up, and storing the last tile.
  double ends_microseconds() const {
    const double start = c_.start + c_.start_when_full * busy_share_ -
                         c_.start_hidden * early_share_ +
                         (schedule_.cluster.size() > 2 ? c_.start_of_large_cluster : 0) +
                         c_.per_stage * schedule_.stages;
    const double per_output = kernel_.variant.out.element.bits < 32 ? c_.per_staged_output
                              : kernel_.is_swapped                  ? c_.per_swapped_f32_output
                                                                    : c_.per_f32_output;
    const int64_t outputs = rows_of_a_ * rows_of_b_ / matrices_;
    return start + c_.per_chunk * kernel_.chunks + per_output * double(outputs);
  }

  const Footprint& kernel_;
  const Schedule& schedule_;
  const Work& work_;
  const Constants& c_;
  int matrices_ = kernel_.variant.matrices;
  int64_t steps_ = ceil_div(work_.k, kernel_.tile.k);

  /// The rows that one tile loads.
  int64_t rows_of_a_ =
      kernel_.variant.is_grouped() ? kernel_.tile.m : std::min<int64_t>(kernel_.tile.m, work_.m);
  int64_t rows_of_b_ = matrices_ * std::min<int64_t>(kernel_.tile.n, work_.n);

  /// A chain is the wgmmas that cover 128 bytes of each row. One stage has this many, of this N.
  double chains_ = kernel_.slabs * kernel_.wgmmas_across * matrices_ *
                   double(kernel_.a_bytes(kernel_.tile.k)) / 128;
  double wide_ = double(kernel_.wide) / kernel_.wgmmas_across;

  /// The share of the SMs that have a tile. Groups are launched on them all, whether or not they
  /// do.
  double busy_share_ =
      double(ceil_div(schedule_.units, schedule_.waves) * schedule_.cluster.size()) / work_.sms;

  /// If the next kernel is like this one, the share of its blocks that can start on a free SM.
  double early_share_ = std::clamp(double(work_.sms) / schedule_.blocks - 1, 0.0, 1.0);
};

}  // namespace

Estimate estimate_time(const Footprint& kernel, const Schedule& schedule, const Work& work,
                       const Constants& constants) {
  return CostModel(kernel, schedule, work, constants).estimate();
}

}  // namespace tilejit::gemm::hopper
