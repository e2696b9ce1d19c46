#pragma once

#include <array>
#include <string>
#include <string_view>

#include "codegen/gemm/variant.hpp"

namespace tilejit::gemm {

enum class Family {
  small_m,  ///< Hopper, with b on wgmma's 64-row side.
  mid_m,    ///< The same, in tall tiles whose height can be close to M, or to a part of it.
  large_m,  ///< Hopper, with a on that side.
  general,  ///< mma.sync.
};

/// The block of the output that one thread block computes, and the K that one stage holds.
struct Tile {
  Family family = Family::general;
  int m = 0;
  int n = 0;
  int k = 0;

  bool is_swapped() const { return family == Family::small_m || family == Family::mid_m; }

  /// Its extents on wgmma's 64-row side, and on the other.
  int tall() const { return is_swapped() ? n : m; }
  int wide() const { return is_swapped() ? m : n; }

  friend bool operator==(const Tile&, const Tile&) = default;
};

/// Blocks that do a rectangle of tiles in step. The two of a pair each fetch half of their common
/// operand for both. Four are faster fetching for themselves, and L2 merges their requests.
struct Cluster {
  int rows = 1;
  int columns = 1;

  int size() const { return rows * columns; }
  bool shares_a() const { return *this == Cluster{1, 2}; }
  bool shares_b() const { return *this == Cluster{2, 1}; }

  friend bool operator==(const Cluster&, const Cluster&) = default;
};

inline constexpr std::array<Cluster, 6> kClusters = {
    {{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 4}, {4, 1}}};

/// The sizes of one call, and the SMs that it may use. Groups count as a batch of typical ones.
struct Work {
  int64_t batch = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int sms = 0;
  bool has_whole_gpu = false;
  bool constant_weights = false;  ///< Shapes the schedule, never the choice of kernel.
};

/// How one launch of a kernel covers the work.
struct Schedule {
  Cluster cluster;
  int64_t unit_rows = 0;  ///< A unit is the tiles of one cluster.
  int64_t unit_columns = 0;
  int64_t units = 0;
  int64_t waves = 0;
  int blocks = 0;
  int band = 1;  ///< Rows of units that are walked together.
  int stages = 0;

  /// Before the previous kernel has ended, so many stages of b are loaded, and so many more are
  /// brought into L2.
  int early_steps = 0;
  int prefetch_steps = 0;
};

std::string_view name_of(Family family);

/// Such as "2x1".
std::string name_of(Cluster cluster);

/// Such as "large_m_128x256x64".
std::string name_of(const Tile& tile);

}  // namespace tilejit::gemm
