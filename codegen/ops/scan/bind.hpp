#pragma once

#include "codegen/ops/scan/specs.hpp"

namespace tilejit::scan {

/// Whether the largest cluster of a scan is sure to fit on the target.
bool has_room_for_clusters(const Target& target);

/// How rows of one length are cut into pieces and tiles. It does not depend on the number of rows,
/// the GPU or the launch options, and so neither do a row's bits.
class Cut {
 public:
  /// For a length of at least 1.
  Cut(const Scan& problem, int64_t length);

  int kernel() const { return kernel_; }
  const Footprint& tile() const { return tile_; }
  int64_t pieces() const;
  int64_t tiles_per_piece() const;

  /// Two carries for each row if there are several pieces, then the state if a piece has several
  /// tiles.
  int64_t workspace_bytes(int64_t rows) const;

  void bind(const Call& call, bool gpu_has_clusters, Launcher launch) const;

 private:
  int64_t carry_bytes(int64_t rows) const;

  Types types_;
  int64_t length_;
  int64_t piece_;
  int kernel_;
  Footprint tile_;
};

}  // namespace tilejit::scan
