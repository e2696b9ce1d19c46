#include "codegen/gemm/cost.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/arithmetic.hpp"

namespace tilejit::gemm {

Schedule make_schedule(const Footprint& kernel, Pairing pairing, const Work& work) {
  Schedule schedule = {.pairing = pairing, .stages = kernel.max_stages};
  const int unit_m = kernel.tile.m * (pairing == Pairing::share_b ? 2 : 1);
  const int unit_n = kernel.tile.n * (pairing == Pairing::share_a ? 2 : 1);
  schedule.unit_rows = ceil_div(work.m, unit_m);
  schedule.unit_columns = ceil_div(work.n, unit_n);
  schedule.units = work.batch * schedule.unit_rows * schedule.unit_columns;
  schedule.waves = ceil_div(schedule.units, work.sms / schedule.cluster());
  schedule.blocks = static_cast<int>(ceil_div(schedule.units, schedule.waves)) * schedule.cluster();
  schedule.band = static_cast<int>(std::min<int64_t>(2048 / unit_m, schedule.unit_rows));
  return schedule;
}

Estimate estimate(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  const Tile& t = kernel.tile;
  const double steps = double(schedule.waves) * double(work.k) / 16;
  const int tall = round_up(t.family == Family::small_m ? t.n : t.m, 64);
  const int wide = t.family == Family::small_m ? t.m : t.n;
  const double mma = steps * tall / 64 * std::max(wide / 2.0, 16 + wide / 4.0) / 1700;
  const double rows = t.m / (schedule.pairing == Pairing::share_a ? 2.0 : 1) +
                      t.n / (schedule.pairing == Pairing::share_b ? 2.0 : 1);
  const double l2 = steps * schedule.blocks * rows * 32 / 7e6;
  const double dram = double(work.batch) * double(work.m + work.n) * double(work.k) * 2 / 3.1e6 * std::max(1.0, 100.0 / schedule.blocks);
  return {std::pow(std::pow(mma, 4) + std::pow(l2, 4) + std::pow(dram, 4), 0.25), "memory"};
}

}  // namespace tilejit::gemm
