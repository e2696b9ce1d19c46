#include "tilejit/layout.hpp"

#include <bit>

#include "codegen/base/arithmetic.hpp"
#include "codegen/layout/modes.hpp"

namespace tilejit {
namespace {

bool nest_alike(const IntTuple& a, const IntTuple& b) {
  if (a.items().size() != b.items().size()) return false;
  for (size_t i = 0; i < a.items().size(); ++i) {
    if (!nest_alike(a.items()[i], b.items()[i])) return false;
  }
  return true;
}

void append_leaves(const IntTuple& shape, const IntTuple& stride, Modes& modes) {
  if (shape.is_integer()) modes.push_back({shape.value(), stride.value()});
  for (size_t i = 0; i < shape.items().size(); ++i) {
    append_leaves(shape.items()[i], stride.items()[i], modes);
  }
}

}  // namespace

IntTuple::IntTuple(std::vector<IntTuple> items) : items_(std::move(items)) {
  if (items_.empty()) refuse("a tuple needs at least one item");
}

int64_t IntTuple::value() const {
  if (!is_integer()) refuse("{} is a tuple, where an integer is needed", to_string(*this));
  return value_;
}

bool IntTuple::operator==(const IntTuple& other) const {
  return value_ == other.value_ && items_ == other.items_;
}

Modes flatten(const Layout& layout) {
  Modes modes;
  append_leaves(layout.shape(), layout.stride(), modes);
  return modes;
}

Layout layout_of(llvm::ArrayRef<Mode> modes) {
  if (modes.empty()) return {1, 0};
  std::vector<Layout> leaves;
  for (const Mode& mode : modes) leaves.emplace_back(mode.extent, mode.stride);
  return leaves.size() == 1 ? leaves.front() : Layout::of_modes(leaves);
}

Layout::Layout(IntTuple shape, IntTuple stride)
    : shape_(std::move(shape)), stride_(std::move(stride)) {
  if (!nest_alike(shape_, stride_)) {
    refuse("layout {}: the shape and the stride must nest alike", to_string(*this));
  }
  for (const Mode& mode : flatten(*this)) {
    if (mode.extent < 1) refuse("layout {}: extent {} is under 1", to_string(*this), mode.extent);
    if (mode.stride < 0) refuse("layout {}: stride {} is negative", to_string(*this), mode.stride);
  }
  // Once these two fit in 64 bits, so does every index and offset.
  size();
  cosize();
}

Layout Layout::of_modes(const std::vector<Layout>& modes) {
  std::vector<IntTuple> shape;
  std::vector<IntTuple> stride;
  for (const Layout& mode : modes) {
    shape.push_back(mode.shape());
    stride.push_back(mode.stride());
  }
  return {IntTuple(std::move(shape)), IntTuple(std::move(stride))};
}

int Layout::rank() const {
  return shape_.is_integer() ? 1 : static_cast<int>(shape_.items().size());
}

Layout Layout::mode(int index) const {
  if (index < 0 || index >= rank()) refuse("layout {} has no mode {}", to_string(*this), index);
  return shape_.is_integer() ? *this : Layout(shape_.items()[index], stride_.items()[index]);
}

int64_t Layout::size() const {
  int64_t size = 1;
  for (const Mode& mode : flatten(*this)) size = checked_multiply(size, mode.extent);
  return size;
}

int64_t Layout::cosize() const {
  int64_t cosize = 1;
  for (const Mode& mode : flatten(*this)) {
    cosize = checked_add(cosize, checked_multiply(mode.extent - 1, mode.stride));
  }
  return cosize;
}

int64_t Layout::operator()(const IntTuple& coordinate) const {
  int64_t offset = 0;
  if (coordinate.is_integer()) {
    int64_t rest = coordinate.value();
    for (const Mode& mode : flatten(*this)) {
      offset += rest % mode.extent * mode.stride;
      rest /= mode.extent;
    }
    if (rest != 0 || coordinate.value() < 0) {
      refuse("coordinate {} is outside shape {}", coordinate.value(), to_string(shape_));
    }
    return offset;
  }
  if (coordinate.items().size() != shape_.items().size()) {
    refuse("coordinate {} does not nest like shape {}", to_string(coordinate), to_string(shape_));
  }
  for (int i = 0; i < rank(); ++i) offset += mode(i)(coordinate.items()[i]);
  return offset;
}

std::string to_string(const IntTuple& tuple) {
  if (tuple.is_integer()) return std::to_string(tuple.value());
  std::string text;
  for (const IntTuple& item : tuple.items()) text += (text.empty() ? "(" : ",") + to_string(item);
  return text + ")";
}

std::string to_string(const Layout& layout) {
  return to_string(layout.shape()) + ":" + to_string(layout.stride());
}

Swizzle::Swizzle(int bits, int base, int shift) : bits_(bits), base_(base), shift_(shift) {
  if (bits < 0 || base < 0 || shift < bits || int64_t{bits} + base + shift > 31) {
    refuse("{}: bits and base must be 0 or more, shift at least bits, and their sum under 32",
           to_string(*this));
  }
  if (bits == 0) *this = Swizzle();
}

Swizzle Swizzle::of_bytes(int bytes, int element_bytes) {
  if (bytes == 0) return {};
  if (bytes != 32 && bytes != 64 && bytes != 128) {
    refuse("swizzle: {} bytes is not one of 0, 32, 64 and 128", bytes);
  }
  if (element_bytes < 1 || 16 % element_bytes != 0) {
    refuse("swizzle: an element of {} bytes is not one of 1, 2, 4, 8 and 16", element_bytes);
  }
  return {std::countr_zero(static_cast<unsigned>(bytes / 16)),
          std::countr_zero(16U / element_bytes), 3};
}

std::string to_string(const Swizzle& swizzle) {
  return fmt::format("Sw<{},{},{}>", swizzle.bits(), swizzle.base(), swizzle.shift());
}

std::string to_string(const SwizzledLayout& layout) {
  const std::string plain = to_string(layout.layout);
  return layout.swizzle == Swizzle() ? plain : to_string(layout.swizzle) + " o " + plain;
}

}  // namespace tilejit
