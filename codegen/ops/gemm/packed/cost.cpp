#include "codegen/ops/gemm/packed/cost.hpp"

#include <algorithm>
#include <array>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/gemm/packed/schedule.hpp"
#include "codegen/ops/gemm/pipeline/limits.hpp"

namespace tilejit::gemm::packed {
namespace {

/// Roughly the instructions for each register, beyond those that 4-bit integers take.
double extra_instructions(const Packing& packing) {
  if (packing.code == CodeType::u4) return 0;
  return packing.code == CodeType::u8 ? 1 : 2;
}

}  // namespace

Estimate estimate_time(const Footprint& kernel, const Schedule& schedule, const Work& work,
                       const Constants& c) {
  const Tile& tile = kernel.tile;
  const Shape& shape = kernel.shape;
  const bool uses_wgmma = shape.family.uses_wgmma;
  const int64_t step_count = steps_of_block(kernel, schedule, work);
  const auto steps = double(step_count);
  const double blocks =
      steps * kernel.variant.matrices * shape.panels * shape.family.ways * shape.depth;
  const double warp_blocks = blocks / shape.consumers;
  // The busiest of an SM's four schedulers sets the pace.
  const double paced_blocks = warp_blocks * round_up(shape.consumers, 4);
  const double decoder = 1 + c.per_instruction * extra_instructions(kernel.packing);
  const double bytes =
      blocks * kernel.packing.block_bytes() +
      steps * tile.m * tile.k * 2 * (schedule.cluster.shares_a() ? c.multicast : 1);
  const bool is_beside = can_start_beside(kernel, step_count);
  // The last tile is moved back over its neighbour, whose weights it reads again.
  const int64_t rows = work.n > tile.n ? round_up(work.n, tile.n) : work.n;
  const double all_weights = double(work.batch) * kernel.variant.matrices *
                             double(packed_shape(kernel.packing, rows, work.k).bytes) *
                             (is_beside ? c.memory_beside : 1);

  const std::array<Limit, 6> limits = {{
      {blocks * tile.m * c.tensor_row, "tensor cores"},
      {paced_blocks * (uses_wgmma ? c.wgmma_block * decoder + c.wgmma_row * tile.m
                                  : c.mma_block * decoder + c.mma_row * tile.m),
       "decoding"},
      {steps * c.warp_stage +
           warp_blocks * ((uses_wgmma ? c.warp_wgmma_block : c.warp_mma_block) * decoder +
                          c.warp_row * tile.m),
       "too few warps"},
      {bytes * c.per_byte, "L2"},
      {all_weights * (1 + c.short_runs / shape.depth) * work.rates.megahertz /
           (c.memory_share * work.rates.memory_gb_per_second * 1e3),
       "memory"},
      {steps / kernel.most_stages * c.load_latency, "too few stages"},
  }};
  const Limit limit = combined(limits, c.overlap);
  const double between_tiles = c.per_tile + c.per_sum * tile.m * tile.n +
                               (kernel.variant.parts > 1 ? c.per_round * shape.rounds : 0);
  const double last_stage = c.last_stage * limits[1].cycles / std::max(steps, 1.0);
  const double cycles = limit.cycles + last_stage +
                        bytes * (shape.uses_tma ? c.throttle_per_byte : c.per_copied_byte) +
                        (uses_wgmma ? 0 : steps * c.per_mma_stage) +
                        double(schedule.waves) * between_tiles;
  const double start =
      (is_beside ? c.start_beside : c.start) + (schedule.cluster.size() > 1 ? c.cluster : 0);
  return {start + cycles * (is_beside ? c.beside_share : 1) / work.rates.megahertz, limit.name};
}

}  // namespace tilejit::gemm::packed
