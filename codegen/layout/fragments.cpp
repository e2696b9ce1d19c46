// Ready-made distributions.

#include <algorithm>
#include <numeric>

#include "codegen/base/refuse.hpp"
#include "tilejit/distribution.hpp"

namespace tilejit {

Distribution wgmma_accumulator(int n, int warpgroups, int slabs) {
  if (n < 8 || n > 256 || n % 8 != 0) {
    refuse("wgmma: n is {}, but must be a multiple of 8 from 8 to 256", n);
  }
  return Distribution({.h = {{warpgroups, slabs, 4, 2, 8}, {n / 8, 4, 2}},
                       .p = {{{1, 0}, {1, 2}}, {{1, 4}, {2, 1}}},
                       .y = {{1, 1}, {2, 0}, {1, 3}, {2, 2}}});
}

Distribution mma_a(const MmaGrid& grid) {
  return Distribution({.r = {grid.warps.column()},
                       .h = {{grid.warps.row(), grid.repeats.row(), 2, 8}, {2, 4, 2}},
                       .p = {{{1, 0}, {0, 0}}, {{1, 3}, {2, 1}}},
                       .y = {{1, 1}, {2, 0}, {1, 2}, {2, 2}}});
}

Distribution mma_b(const MmaGrid& grid) {
  return Distribution({.r = {grid.warps.row()},
                       .h = {{grid.warps.column(), grid.repeats.column(), 8}, {2, 4, 2}},
                       .p = {{{0, 0}, {1, 0}}, {{1, 2}, {2, 1}}},
                       .y = {{1, 1}, {2, 0}, {2, 2}}});
}

Distribution mma_accumulator(const MmaGrid& grid) {
  return Distribution({.h = {{grid.warps.row(), grid.repeats.row(), 2, 8},
                             {grid.warps.column(), grid.repeats.column(), 4, 2}},
                       .p = {{{1, 0}, {2, 0}}, {{1, 3}, {2, 2}}},
                       .y = {{1, 1}, {2, 1}, {1, 2}, {2, 3}}});
}

Distribution coalesced(const Coord& extents, int threads, int vector) {
  if (threads < 1 || vector < 1 || extents.rank() < 1 || std::ranges::min(extents) < 1) {
    refuse("coalesced: extents {}, {} threads and a vector of {} must all be at least 1",
           to_string(extents), threads, vector);
  }
  // Each dimension is (repeats, threads); the last has the vector as well. Threads are handed out
  // from the last dimension to the first.
  const int last = extents.rank() - 1;
  const int64_t run = std::gcd(extents[last], int64_t{vector});
  Encoding encoding;
  encoding.h.resize(extents.rank());
  int64_t spare = threads;
  for (int i = last; i >= 0; --i) {
    const int64_t runs = i == last ? extents[i] / run : extents[i];
    const int64_t across = std::gcd(runs, spare);
    encoding.h[i] = {runs / across, across};
    spare /= across;
  }
  encoding.h[last].push_back(run);
  encoding.r = {spare};
  encoding.p = {{Factor{0, 0}}};
  for (int i = 0; i <= last; ++i) {
    encoding.p[0].push_back({i + 1, 1});
    encoding.y.push_back({i + 1, 0});
  }
  encoding.y.push_back({last + 1, 2});
  return Distribution(std::move(encoding));
}

Distribution transposed(const Distribution& distribution) {
  if (distribution.rank() != 2) {
    refuse("transposed: the distribution has rank {}, not 2", distribution.rank());
  }
  Encoding encoding = distribution.encoding();
  std::swap(encoding.h[0], encoding.h[1]);
  const auto swap_majors = [](std::vector<Factor>& factors) {
    for (Factor& factor : factors) factor.major = factor.major == 0 ? 0 : 3 - factor.major;
  };
  std::ranges::for_each(encoding.p, swap_majors);
  swap_majors(encoding.y);
  return Distribution(std::move(encoding));
}

}  // namespace tilejit
