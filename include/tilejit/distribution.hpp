#pragma once

#include <cstdint>
#include <vector>

#include "tilejit/coord.hpp"
#include "tilejit/export.h"
#include "tilejit/layout.hpp"

namespace tilejit {

/// Names one factor of an encoding: entry `minor` of `r` if `major` is 0, else of `h[major - 1]`.
struct Factor {
  int major = 0;
  int minor = 0;

  friend bool operator==(const Factor&, const Factor&) = default;
};

/// A tile distribution as Composable Kernel encodes it. In every list the last entry is the
/// fastest, and every factor of `r` and `h` is named exactly once in `p` or `y`.
struct Encoding {
  std::vector<int64_t> r{};               ///< Threads that differ only in these hold copies.
  std::vector<std::vector<int64_t>> h{};  ///< The factors of each dimension of the tile.
  std::vector<std::vector<Factor>> p{};   ///< The digits of each thread id, such as warp and lane.
  std::vector<Factor> y{};                ///< The digits of a slot number within one thread.

  friend bool operator==(const Encoding&, const Encoding&) = default;
};

struct Slice;

/// Says which element of a tile sits in which slot of which thread.
///
///     // A 16×8 tile: lane l holds rows l / 4 and l / 4 + 8, columns 2 (l % 4) and the next.
///     Distribution d({.h = {{2, 8}, {4, 2}}, .p = {{{1, 1}, {2, 0}}}, .y = {{1, 0}, {2, 1}}});
///     d.coordinate(5, 2);  // (9,2)
class TILEJIT_API Distribution {
 public:
  explicit Distribution(Encoding encoding);

  const Encoding& encoding() const { return encoding_; }
  int rank() const { return static_cast<int>(encoding_.h.size()); }
  Coord extents() const;
  int64_t threads() const;
  int64_t slots() const;

  /// Threads are numbered over all of `p`: with (warp, lane), `thread` is `32 * warp + lane`.
  Coord coordinate(int64_t thread, int64_t slot) const;

  /// The layout from (thread, slot) to the element's offset in a tile with these strides. Strides
  /// of (1,0) give its row, and (0,1) its column.
  Layout layout(const Coord& strides) const;

  /// Keeps, in each thread, the same fraction of its slots as [begin, end) is of the tile. An end
  /// of -1 means the whole extent. No element moves to another thread, so the result is not always
  /// that rectangle; see `Slice::window`.
  Slice slice(const Coord& begin, const Coord& end) const;

  bool operator==(const Distribution& other) const = default;

 private:
  Encoding encoding_;
};

struct Slice {
  Distribution distribution;       ///< The same encoding with shorter factors.
  std::vector<int64_t> y_origins;  ///< Where the slice starts in each entry of `y`.
  std::vector<int64_t> y_lengths;
  std::vector<int64_t> slots;  ///< For each slot of the slice, the slot that it came from.

  /// For each dimension, whether the slice holds exactly the elements in [begin, end). If not, it
  /// holds others: take their coordinates from the original distribution, at `slots`.
  std::vector<bool> window;
};

/// The f32 accumulator of `warpgroups` stacked warpgroups, each of which issues `slabs` stacked
/// m64nN wgmmas.
TILEJIT_API Distribution wgmma_accumulator(int n, int warpgroups = 1, int slabs = 1);

/// A block's share of `mma.sync` m16n8k16: a grid of warps, each with a grid of instructions.
struct MmaGrid {
  MatrixCoord warps{1, 1};
  MatrixCoord repeats{1, 1};
};

/// The fragments of that grid: `a` is (m,k), `b` is (n,k) and the accumulator is (m,n). Each
/// instruction's slots are consecutive, in the order that PTX gives them.
TILEJIT_API Distribution mma_a(const MmaGrid& grid = {});
TILEJIT_API Distribution mma_b(const MmaGrid& grid = {});
TILEJIT_API Distribution mma_accumulator(const MmaGrid& grid = {});

/// Spreads a tile whose last dimension is contiguous so that neighbouring threads hold neighbouring
/// runs of up to `vector` elements. Threads that the tile cannot be divided among hold copies.
TILEJIT_API Distribution coalesced(const Coord& extents, int threads, int vector);

/// The same threads and slots, with the two dimensions of the tile swapped.
TILEJIT_API Distribution transposed(const Distribution& distribution);

}  // namespace tilejit
