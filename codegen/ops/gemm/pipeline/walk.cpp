#include "codegen/ops/gemm/pipeline/walk.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "codegen/base/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

/// With bands of this many rows, the large tiles of one wave form about a square, and the rows of
/// `a` that they read fit in L2.
constexpr int kBandRows = 2048;

/// Where the last tile starts: so as to end at the edge, or just past it if it has to start at a
/// multiple of `run`.
unsigned last_start(int64_t extent, int tile, int run) {
  return static_cast<unsigned>(round_up(std::max<int64_t>(extent - tile, 0), run));
}

ClusterShape shape_of(Cluster cluster) {
  const auto log2 = [](unsigned count) { return static_cast<unsigned>(std::countr_zero(count)); };
  return {log2(cluster.rows), log2(cluster.size()), cluster.shares_a(), cluster.shares_b()};
}

}  // namespace

int clusters_at_once(Cluster cluster, int sms) {
  // A cluster lies within one GPC. Every GPC has an even number of SMs, so pairs can use them all,
  // but larger clusters leave some over.
  const int usable = cluster.size() > 2 ? sms - sms / 11 : sms;
  return usable / cluster.size();
}

Schedule plan_walk(const Tile& tile, Cluster cluster, const Work& work, bool is_grouped) {
  const int unit_m = tile.m * cluster.rows;
  const int unit_n = tile.n * cluster.columns;
  Schedule schedule = {.cluster = cluster,
                       .unit_rows = ceil_div(work.m, unit_m),
                       .unit_columns = ceil_div(work.n, unit_n)};
  schedule.units = work.batch * schedule.unit_rows * schedule.unit_columns;
  const bool has_large_groups = is_grouped && work.m > kMostRowsInSmallGroup;
  if (has_large_groups) {
    // Their sizes vary, so on average the last unit of each is half empty.
    schedule.units = ceil_div(work.batch * (work.m + unit_m / 2), unit_m) * schedule.unit_columns;
  }
  const int at_once = clusters_at_once(cluster, work.sms);
  schedule.waves = ceil_div(schedule.units, at_once);
  // The smallest grid with that many waves is no slower, and leaves SMs to others.
  schedule.blocks =
      static_cast<int>(ceil_div(schedule.units, schedule.waves)) * schedule.cluster.size();
  schedule.band = static_cast<int>(std::min<int64_t>(kBandRows / unit_m, schedule.unit_rows));
  schedule.reads_b_together = schedule.band >= schedule.unit_rows;
  if (is_grouped) {
    // The tiles of one group fall in different waves, and blocks that began together drift apart.
    schedule.reads_b_together = !has_large_groups && schedule.unit_rows == 1;
    // Any group may have more rows than the typical one, so there may be work for every SM.
    schedule.blocks = std::max(schedule.blocks, at_once * cluster.size());
    schedule.band =
        static_cast<int>(std::min<int64_t>(kBandRows / unit_m, kMaxExtent / schedule.unit_columns));
  }
  return schedule;
}

TileStarts usual_starts(const Tile& tile, const Variant& variant) {
  // A tile that was moved up could reach into the group before its own.
  return {.rows = variant.is_grouped() ? tile.m : variant.a_major == Major::column ? 8 : 1};
}

UnitGrid grid_of(const Tile& tile, TileStarts starts, const Schedule& schedule,
                 const Arguments& arguments) {
  const int64_t m = arguments.params.m;
  // A warp sums the units of 32 groups in 32 bits.
  const int64_t of_groups =
      arguments.params.groups > 0 ? 32 * ceil_div(m, tile.m) * schedule.unit_columns : 0;
  if (const int64_t most = std::max(of_groups, schedule.units);
      most > std::numeric_limits<int>::max())
    refuse("gemm: out may take {} tiles, but the most is 2^31; split the batch", most);
  if (arguments.is_in_place) starts = {tile.m, tile.n};
  return {.rows = static_cast<unsigned>(schedule.unit_rows),
          .columns = static_cast<unsigned>(schedule.unit_columns),
          .count = static_cast<unsigned>(schedule.units),
          .band = static_cast<unsigned>(schedule.band),
          .last_m = last_start(m, tile.m, starts.rows),
          .last_n = last_start(arguments.params.n, tile.n, starts.columns),
          .cluster = shape_of(schedule.cluster)};
}

}  // namespace tilejit::gemm
