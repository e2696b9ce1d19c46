#include "cli/tile_picture.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/raw_ostream.h>

#include "codegen/base/arithmetic.hpp"

namespace tilejit::cli {
namespace {

constexpr int64_t kMostElements = 1 << 16;
constexpr int64_t kWrappedColumns = 16;

// In pixels.
constexpr int64_t kLetter = 7;
constexpr int64_t kLine = 20;
constexpr int64_t kMargin = 8;

/// Threads are often 1, 4, 8 or 32 from their neighbours in a tile; an odd count of colours gives
/// all of those different ones.
constexpr std::array<std::string_view, 9> kColours = {"#aecbfa", "#b7e1b0", "#fde49b",
                                                      "#f6b3ad", "#d3bdf2", "#a8e6e2",
                                                      "#fcc89b", "#f5c2e0", "#dcdcdc"};

std::string svg_text(int64_t x, int64_t top, std::string_view anchor, const std::string& text) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(text, stream);
  return fmt::format("<text x='{}' y='{}' text-anchor='{}'>{}</text>\n", x, top + 14, anchor,
                     stream.str());
}

}  // namespace

TilePicture::TilePicture(const Distribution& distribution)
    : extents_(distribution.extents()),
      threads_(distribution.threads()),
      slots_(distribution.slots()) {
  if (extents_.product() > kMostElements) {
    refuse("tile show: the tile is {}, or {} elements, but at most {} can be drawn",
           to_string(extents_), extents_.product(), kMostElements);
  }
  const int last = extents_.rank() - 1;
  columns_ = last == 0 ? std::min(extents_[0], kWrappedColumns) : extents_[last];
  Coord strides = extents_;
  strides[last] = 1;
  for (int i = last; i > 0; --i) strides[i - 1] = strides[i] * extents_[i];
  const Layout offsets = distribution.layout(strides);
  const Layout of_thread = offsets.mode(0);
  const Layout of_slot = offsets.mode(1);

  holders_.assign(extents_.product(), {-1, -1});
  for (int thread = 0; thread < threads_; ++thread) {
    const int64_t first = of_thread(thread);
    if (first == 0) copy_offsets_.push_back(thread);
    if (holders_[first].first >= 0) continue;  // It holds copies of a lower thread's elements.
    for (int slot = 0; slot < slots_; ++slot) holders_[first + of_slot(slot)] = {thread, slot};
  }
}

int64_t TilePicture::rows() const { return ceil_div<int64_t>(std::ssize(holders_), columns_); }

int64_t TilePicture::columns_in(int64_t row) const {
  return std::min(columns_, std::ssize(holders_) - row * columns_);
}

int64_t TilePicture::plane_of(int64_t row) const {
  return extents_.rank() > 2 ? row / extents_[extents_.rank() - 2] : 0;
}

std::string TilePicture::row_label(int64_t row) const {
  if (extents_.rank() == 1) return std::to_string(row * columns_);
  std::vector<int64_t> digits(extents_.rank() - 1);
  for (int i = extents_.rank() - 2; i >= 0; --i) {
    digits[i] = row % extents_[i];
    row /= extents_[i];
  }
  return fmt::format("{}", fmt::join(digits, ","));
}

std::string TilePicture::column_label(int64_t column) const {
  return fmt::format("{}{}", extents_.rank() == 1 ? "+" : "", column);
}

std::string TilePicture::cell_label(int64_t row, int64_t column) const {
  const auto [thread, slot] = holders_[row * columns_ + column];
  return fmt::format("T{}:{}", thread, slot);
}

size_t TilePicture::widest_cell() const {
  return fmt::formatted_size("T{}:{}", threads_ - 1, slots_ - 1);
}

std::vector<std::string> TilePicture::legend() const {
  std::vector<std::string> lines = {"Each cell is T<thread>:<slot>"};
  if (const size_t copies = copy_offsets_.size(); copies > 1) {
    const size_t listed = std::min<size_t>(copies - 1, 7);
    lines.push_back(fmt::format("Copies are in threads +{}{}",
                                fmt::join(std::span(copy_offsets_).subspan(1, listed), ", +"),
                                listed + 1 < copies ? ", ..." : ""));
  }
  return lines;
}

std::string TilePicture::text() const {
  const size_t left = widest_row_label();
  const size_t width = widest_cell() + 1;
  std::string text = fmt::format("{}\n{:{}}", fmt::join(legend(), "\n"), "", left);
  for (int64_t column = 0; column < columns_; ++column) {
    text += fmt::format(" {:>{}}", column_label(column), width);
  }
  for (int64_t row = 0; row < rows(); ++row) {
    if (row > 0 && plane_of(row) != plane_of(row - 1)) text += '\n';
    text += fmt::format("\n{:>{}}", row_label(row), left);
    for (int64_t column = 0; column < columns_in(row); ++column) {
      text += fmt::format(" {:>{}}", cell_label(row, column), width);
    }
  }
  return text;
}

std::string TilePicture::svg(std::string_view note) const {
  std::vector<std::string> caption = legend();
  caption.insert(caption.begin(), fmt::format("{} tile, {} threads of {} slots",
                                              fmt::join(extents_, " x "), threads_, slots_));
  if (!note.empty()) caption.emplace_back(note);

  const int64_t cell = kLetter * static_cast<int64_t>(widest_cell()) + kMargin;
  const int64_t left = kLetter * static_cast<int64_t>(widest_row_label()) + 2 * kMargin;
  int64_t right = left + columns_ * cell;
  int64_t top = kMargin;
  std::string body;
  for (const std::string& line : caption) {
    body += svg_text(kMargin, top, "start", line);
    right = std::max(right, kMargin + kLetter * std::ssize(line));
    top += kLine;
  }
  for (int64_t column = 0; column < columns_; ++column) {
    body += svg_text(left + column * cell + cell / 2, top, "middle", column_label(column));
  }
  for (int64_t row = 0; row < rows(); ++row) {
    top += row > 0 && plane_of(row) != plane_of(row - 1) ? kLine + kMargin : kLine;
    body += svg_text(left - kMargin, top, "end", row_label(row));
    for (int64_t column = 0; column < columns_in(row); ++column) {
      const int64_t x = left + column * cell;
      const int thread = holders_[row * columns_ + column].first;
      body += fmt::format("<rect x='{}' y='{}' width='{}' height='{}' fill='{}'/>", x, top,
                          cell - 1, kLine - 1, kColours[thread % kColours.size()]);
      body += svg_text(x + cell / 2, top, "middle", cell_label(row, column));
    }
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='monospace' font-size='11'>\n"
      "<rect width='{0}' height='{1}' fill='white'/>\n{2}</svg>\n",
      right + kMargin, top + kLine + kMargin, body);
}

}  // namespace tilejit::cli
