#include "tilejit/distribution.hpp"

#include <algorithm>
#include <numeric>

#include <llvm/ADT/STLExtras.h>

#include "codegen/base/arithmetic.hpp"
#include "codegen/layout/modes.hpp"

namespace tilejit {
namespace {

constexpr size_t kMaxFactors = 64;
constexpr int64_t kMaxSlots = 1 << 16;
constexpr int64_t kMaxThreads = 1 << 16;

const std::vector<int64_t>& lengths_of(const Encoding& encoding, int major) {
  return major == 0 ? encoding.r : encoding.h[major - 1];
}

int64_t length_of(const Encoding& encoding, Factor factor) {
  return lengths_of(encoding, factor.major)[factor.minor];
}

int64_t size_of(const Encoding& encoding, llvm::ArrayRef<Factor> factors) {
  int64_t size = 1;
  for (const Factor factor : factors) size = checked_multiply(size, length_of(encoding, factor));
  return size;
}

/// The digits of a thread's number, slowest first.
llvm::SmallVector<Factor, 16> thread_factors(const Encoding& encoding) {
  llvm::SmallVector<Factor, 16> factors;
  for (const auto& id : encoding.p) factors.append(id.begin(), id.end());
  return factors;
}

void check_lengths(const Encoding& encoding) {
  if (encoding.h.empty() || encoding.h.size() > kMaxRank) {
    refuse("distribution: h lists {} dimensions; it must list 1 to {}", encoding.h.size(),
           kMaxRank);
  }
  if (encoding.p.size() > kMaxFactors) refuse("distribution: p has over {} ids", kMaxFactors);
  size_t count = 0;
  for (int major = 0; major <= std::ssize(encoding.h); ++major) {
    for (const int64_t length : lengths_of(encoding, major)) {
      if (length < 1) refuse("distribution: a factor of length {} is under 1", length);
      if (++count > kMaxFactors) refuse("distribution: it has over {} factors", kMaxFactors);
    }
  }
}

void check_claims(const Encoding& encoding) {
  auto claims = thread_factors(encoding);
  claims.append(encoding.y.begin(), encoding.y.end());
  for (const auto [major, minor] : claims) {
    if (major < 0 || major > std::ssize(encoding.h) || minor < 0 ||
        minor >= std::ssize(lengths_of(encoding, major))) {
      refuse("distribution: ({},{}) names no factor; major 0 is r and major 1 is h[0]", major,
             minor);
    }
  }
  for (const auto [major, minor] : encoding.y) {
    if (major == 0) refuse("distribution: y names (0,{}), but only p may name r", minor);
  }
  for (int major = 0; major <= std::ssize(encoding.h); ++major) {
    for (int minor = 0; minor < std::ssize(lengths_of(encoding, major)); ++minor) {
      const auto count = std::ranges::count(claims, Factor{major, minor});
      if (count != 1) {
        refuse("distribution: factor ({},{}) is named {} times in p and y; each is named once",
               major, minor, count);
      }
    }
  }
}

/// The layout from a number with these digits to an offset in a tile with these strides.
Layout layout_of(const Encoding& encoding, llvm::ArrayRef<Factor> digits, const Coord& strides) {
  Modes modes;
  for (const Factor factor : llvm::reverse(digits)) {
    const auto faster = std::span(lengths_of(encoding, factor.major)).subspan(factor.minor + 1);
    const int64_t stride = factor.major == 0 ? 0 : strides[factor.major - 1];
    modes.push_back(
        {length_of(encoding, factor), checked_multiply(stride, checked_product(faster))});
  }
  return coalesce(layout_of(modes));
}

/// Shortens the Y factors of one dimension in `sliced`, and notes their origins and the window.
void slice_dimension(int dimension, int64_t begin, int64_t end, Encoding& sliced,
                     std::vector<int64_t>& origins, std::vector<bool>& window) {
  std::vector<int64_t>& lengths = sliced.h[dimension];
  const int64_t extent = checked_product(lengths);
  if (end == -1) end = extent;
  const auto reject = [&](const std::string& rule) {
    refuse("slice [{},{}) of dimension {}: {}", begin, end, dimension, rule);
  };
  if (begin < 0 || begin >= end || end > extent) {
    reject(fmt::format("it must be a non-empty part of [0,{})", extent));
  }
  const auto y_index = [&](int minor) {
    return std::ranges::find(sliced.y, Factor{dimension + 1, minor}) - sliced.y.begin();
  };
  const auto is_y = [&](int minor) { return y_index(minor) < std::ssize(sliced.y); };
  int64_t owners = 1;
  for (int minor = 0; minor < std::ssize(lengths); ++minor)
    owners *= is_y(minor) ? 1 : lengths[minor];
  if ((end - begin) % owners != 0) {
    reject(fmt::format("its length must be a multiple of the {} threads that share it", owners));
  }
  if (begin % (end - begin) != 0) reject("it must begin at a multiple of its length");

  int64_t wanted = (end - begin) / owners;
  int64_t position = begin / owners;
  bool is_cut = false;
  for (int minor = static_cast<int>(lengths.size()) - 1; minor >= 0; --minor) {
    const int64_t length = lengths[minor];
    if (!is_y(minor)) {
      if (is_cut && length > 1) window[dimension] = false;
      continue;
    }
    if (wanted % length != 0 && length % wanted != 0) {
      reject(
          fmt::format("{} positions of each thread neither fill nor divide factor ({},{}), of {}",
                      wanted, dimension + 1, minor, length));
    }
    lengths[minor] = std::gcd(length, wanted);
    is_cut = is_cut || lengths[minor] < length;
    wanted /= lengths[minor];
    origins[y_index(minor)] = position % length;
    position /= length;
  }
}

}  // namespace

Distribution::Distribution(Encoding encoding) : encoding_(std::move(encoding)) {
  check_lengths(encoding_);
  check_claims(encoding_);
  if (threads() > kMaxThreads || slots() > kMaxSlots) {
    refuse("distribution: {} threads of {} slots is past the limit of {} threads of {} slots",
           threads(), slots(), kMaxThreads, kMaxSlots);
  }
}

Coord Distribution::extents() const {
  llvm::SmallVector<int64_t, kMaxRank> extents;
  for (const auto& lengths : encoding_.h) extents.push_back(checked_product(lengths));
  return Coord(extents);
}

int64_t Distribution::threads() const { return size_of(encoding_, thread_factors(encoding_)); }

int64_t Distribution::slots() const { return size_of(encoding_, encoding_.y); }

Coord Distribution::coordinate(int64_t thread, int64_t slot) const {
  if (thread < 0 || thread >= threads() || slot < 0 || slot >= slots()) {
    refuse("distribution: thread {}, slot {} is outside its {} threads of {} slots", thread, slot,
           threads(), slots());
  }
  Coord result = extents() - extents();
  const auto add_digits = [&](llvm::ArrayRef<Factor> digits, int64_t number) {
    for (const Factor factor : llvm::reverse(digits)) {
      const auto lengths = std::span(lengths_of(encoding_, factor.major)).subspan(factor.minor);
      if (factor.major > 0) {
        result[factor.major - 1] += number % lengths[0] * checked_product(lengths.subspan(1));
      }
      number /= lengths[0];
    }
  };
  add_digits(thread_factors(encoding_), thread);
  add_digits(encoding_.y, slot);
  return result;
}

Layout Distribution::layout(const Coord& strides) const {
  if (strides.rank() != rank()) {
    refuse("distribution: strides {} do not suit a tile of rank {}", to_string(strides), rank());
  }
  return Layout::of_modes({layout_of(encoding_, thread_factors(encoding_), strides),
                           layout_of(encoding_, encoding_.y, strides)});
}

Slice Distribution::slice(const Coord& begin, const Coord& end) const {
  if (begin.rank() != rank() || end.rank() != rank()) {
    refuse("slice from {} to {}: both need the tile's rank, {}", to_string(begin), to_string(end),
           rank());
  }
  Encoding sliced = encoding_;
  std::vector<int64_t> origins(sliced.y.size());
  std::vector<bool> window(rank(), true);
  for (int i = 0; i < rank(); ++i) slice_dimension(i, begin[i], end[i], sliced, origins, window);

  std::vector<int64_t> lengths;
  std::vector<int64_t> slots = {0};
  for (size_t i = 0; i < sliced.y.size(); ++i) {
    lengths.push_back(length_of(sliced, sliced.y[i]));
    std::vector<int64_t> longer;
    for (const int64_t slot : slots) {
      for (int64_t digit = 0; digit < lengths[i]; ++digit) {
        longer.push_back(slot * length_of(encoding_, sliced.y[i]) + origins[i] + digit);
      }
    }
    slots = std::move(longer);
  }
  return {Distribution(std::move(sliced)), origins, lengths, slots, window};
}

}  // namespace tilejit
