#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tilejit/distribution.hpp"

namespace tilejit::cli {

/// Who holds each element of a tile, as a grid. The columns are the last dimension and the rows are
/// all the others; a tile of rank 1 is wrapped instead.
class TilePicture {
 public:
  /// Refuses a tile that is too large to draw.
  explicit TilePicture(const Distribution& distribution);

  /// For each element in row-major order, the lowest thread that holds it, and its slot.
  const std::vector<std::pair<int, int>>& holders() const { return holders_; }

  /// Added to that thread, these give every thread that holds the element. The first is 0.
  const std::vector<int>& copy_offsets() const { return copy_offsets_; }

  std::string text() const;

  /// `note` is one more line of the caption, and may be empty.
  std::string svg(std::string_view note) const;

 private:
  int64_t rows() const;
  int64_t columns_in(int64_t row) const;

  /// How many changes of a dimension above the last two come before this row.
  int64_t plane_of(int64_t row) const;

  std::string row_label(int64_t row) const;
  std::string column_label(int64_t column) const;
  std::string cell_label(int64_t row, int64_t column) const;
  size_t widest_row_label() const { return row_label(rows() - 1).size(); }
  size_t widest_cell() const;
  std::vector<std::string> legend() const;

  Coord extents_;
  int64_t threads_;
  int64_t slots_;
  int64_t columns_ = 0;
  std::vector<std::pair<int, int>> holders_;
  std::vector<int> copy_offsets_;
};

}  // namespace tilejit::cli
