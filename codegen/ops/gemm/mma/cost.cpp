#include "codegen/ops/gemm/mma/cost.hpp"

#include <array>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/gemm/pipeline/limits.hpp"

namespace tilejit::gemm::mma {
namespace {

constexpr int kSliceBytes = 32;
constexpr double kProductFlops = 2 * 16 * 8 * 16;

/// Each band of rows reads all the weights, and they come from memory again unless L2 can keep
/// them.
double bytes_from_memory(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  const double line = double(work.k) * kernel.variant.a.element.bits / 8;
  const double weights = kernel.variant.matrices * double(work.n) * line;
  const bool stay_in_l2 = 2 * weights <= work.rates.l2_mib * 0x1p20;
  const int64_t bands = stay_in_l2 ? 1 : ceil_div(schedule.unit_rows, schedule.band);
  return double(work.batch) * (double(bands) * weights + double(work.m) * line);
}

}  // namespace

Estimate estimate_time(const Footprint& kernel, const Schedule& schedule, const Work& work,
                       const Constants& c) {
  const Tile& tile = kernel.tile;
  const auto waves = double(schedule.waves);
  const double together = work.has_whole_gpu ? std::min<double>(kernel.blocks_on_sm, waves) : 1;
  const double steps = waves * double(ceil_div(std::max<int64_t>(work.k, 1), tile.k));
  const double slices = steps * tile.k * kernel.variant.a.element.bits / (8 * kSliceBytes);
  const auto rows =
      double(std::min<int64_t>(tile.m, work.m) + int64_t{kernel.variant.matrices} * tile.n);
  const double bytes = slices * rows * kSliceBytes;
  const double shortness = 128.0 * 8 / (tile.k * kernel.variant.a.element.bits);
  const double warps = kernel.warps();
  // Each of an SM's four schedulers has a quarter of its tensor cores.
  const double paced_warps = std::max(warps, 4 / together);
  const double of_one_warp = slices * (c.warp_slice + c.warp_product * kernel.products()) +
                             bytes / (32 * 16 * warps) * c.warp_copy + steps * c.warp_step;

  const std::array<Limit, 6> limits = {{
      {slices * paced_warps * kernel.products() * kProductFlops /
           (c.tensor_share * work.rates.mma_flops),
       "tensor cores"},
      {slices * warps * kernel.matrix_loads() * c.per_matrix_load + bytes * c.per_stored_byte,
       "shared memory"},
      {of_one_warp / together, "too few warps"},
      {bytes * c.per_byte, "L2"},
      {bytes_from_memory(kernel, schedule, work) * (1 + c.short_lines * shortness * shortness) *
           work.rates.megahertz / (c.memory_share * work.rates.memory_gb_per_second * 1e3),
       "memory"},
      {steps / std::max(kernel.stages - c.idle_stages, 0.5) * c.load_latency / together,
       "too few stages"},
  }};
  const Limit limit = combined(limits, c.overlap);
  const double between_tiles = waves * (c.per_tile + c.per_sum * tile.m * tile.n) / together;
  return {c.start + (limit.cycles + between_tiles) / work.rates.megahertz, limit.name};
}

}  // namespace tilejit::gemm::mma
