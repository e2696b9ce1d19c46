#include "codegen/ops/gemm/packed/cost.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "codegen/ops/gemm/packed/bind.hpp"

namespace tilejit::gemm::packed {
namespace {

/// Roughly the instructions for each register, beyond those of 4-bit integers.
double extra_decoder_steps(const Packing& packing) {
  if (packing.code == CodeType::u4) return 0;
  return packing.code == CodeType::u8 ? 1 : 2;
}

}  // namespace

Estimate estimate_time(const Footprint& kernel, const Schedule& schedule, const Work& work,
                       const Constants& c) {
  const Tile& tile = kernel.tile;
  const Shape& shape = kernel.shape;
  const bool uses_wgmma = shape.family.uses_wgmma;
  const auto waves = double(schedule.waves);
  const double steps = waves * shape.rounds * double(steps_in_part(kernel, work.k));
  const int copies = kernel.variant.matrices * shape.strips * shape.family.ways;
  const double blocks = steps * copies * shape.depth;
  const double rows_loaded =
      double(std::min<int64_t>(tile.m, work.m)) * (schedule.cluster.shares_a() ? c.multicast : 1);
  const double decoder = 1 + c.per_decoder_step * extra_decoder_steps(kernel.packing);
  const double weight_bytes = double(work.batch) * kernel.variant.matrices *
                              double(packed_shape(kernel.packing, work.n, work.k).bytes);
  const double latency =
      (uses_wgmma ? c.wgmma_latency : c.mma_latency) * decoder + c.latency_per_row * tile.m;

  using Limit = std::pair<double, std::string_view>;
  const std::array<Limit, 7> limits = {{
      {blocks * tile.m * (uses_wgmma ? c.wgmma_row : c.mma_row), "tensor cores"},
      {blocks * c.decode * decoder, "decoding"},
      {blocks / shape.consumers * latency, "too few warps"},
      {(blocks * kernel.packing.block_bytes() + steps * rows_loaded * tile.k * 2) * c.per_byte,
       "L2"},
      {weight_bytes * work.rates.megahertz /
           (c.memory_share * work.rates.memory_gb_per_second * 1e3),
       "memory"},
      {steps / schedule.stages * c.load_latency, "too few stages"},
      {steps * (copies + shape.family.ways) * c.per_copy, "issuing loads"},
  }};
  const auto [tightest, name] = std::ranges::max(limits);
  double sum = 0;
  for (const auto& [cycles, ignored] : limits)
    sum += std::pow(cycles / std::max(tightest, 1.0), c.overlap);
  const double between = c.per_tile + c.per_sum * tile.m * tile.n +
                         (kernel.variant.parts > 1 ? c.per_round * shape.rounds : 0);
  const double cycles = tightest * std::pow(sum, 1 / c.overlap) + waves * between;
  return {(kernel.stages_in_half > 0 ? c.start_beside : c.start) +
              (schedule.cluster.size() > 1 ? c.cluster : 0) + cycles / work.rates.megahertz,
          name};
}

}  // namespace tilejit::gemm::packed
