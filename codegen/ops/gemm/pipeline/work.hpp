#pragma once

// What a call asks for, and the ways of cutting it up. docs/glossary.md defines the words.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "codegen/base/target.hpp"

namespace tilejit::gemm {

/// The part of the output that one thread block computes, and the K that one stage holds.
struct Tile {
  /// One of a pipeline's kinds of kernel. Outside that pipeline it is only a part of the name.
  std::string_view family;
  int m = 0;
  int n = 0;
  int k = 0;

  friend bool operator==(const Tile&, const Tile&) = default;
};

/// A thread block cluster that computes a rectangle of tiles in step. In a cluster of two, each
/// block fetches half of the operand that they have in common, and multicasts it. In a cluster of
/// four it is faster for each block to fetch all that it needs, since L2 merges their requests.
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

/// A group of up to this many rows is expected to fit in one tile.
inline constexpr int64_t kMostRowsInSmallGroup = 64;

/// The sizes of one call, and the GPU that it may use. Groups count as a batch of typical ones.
struct Work {
  int64_t batch = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int sms = 0;
  bool has_whole_gpu = false;
  Rates rates{};

  /// These two change the schedule, but never the choice of kernel.
  bool constant_weights = false;
  bool knows_tiles_early = true;  ///< Whether a block can find its tiles before its wait.
};

/// How one launch of a kernel covers the work.
struct Schedule {
  Cluster cluster;
  int64_t unit_rows = 0;  ///< A unit is the tiles that one cluster computes at a time.
  int64_t unit_columns = 0;
  int64_t units = 0;
  int64_t waves = 0;
  int blocks = 0;
  int band = 1;                   ///< How many rows of units are walked together, column by column.
  bool reads_b_together = false;  ///< Whether all the blocks that read a tile of b do so at once.
  int threads = 0;
  int stages = 0;
  int shared_bytes = 0;

  /// While the previous kernel is still running, this many stages of b are loaded, and this many
  /// more are brought into L2.
  int early_steps = 0;
  int prefetch_steps = 0;
};

struct Estimate {
  double microseconds = 0;
  std::string_view limit;  ///< The resource that takes longest.
};

/// Such as "2x1".
inline std::string name_of(Cluster cluster) {
  return fmt::format("{}x{}", cluster.rows, cluster.columns);
}

/// Such as "large_m_128x256x64".
inline std::string name_of(const Tile& tile) {
  return fmt::format("{}_{}x{}x{}", tile.family, tile.m, tile.n, tile.k);
}

/// Such as "large_m_128x256x64/2x1". Tuning records hold these names.
inline std::string config_name(const Tile& tile, Cluster cluster) {
  return fmt::format("{}/{}", name_of(tile), name_of(cluster));
}

}  // namespace tilejit::gemm
