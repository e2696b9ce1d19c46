// The operations on layouts. Each one either returns a layout that satisfies its defining equation
// at every coordinate, or refuses.

#include <algorithm>

#include "codegen/base/arithmetic.hpp"
#include "codegen/layout/modes.hpp"
#include "tilejit/layout.hpp"

namespace tilejit {
namespace {

/// Composes one layout with the leaves of another, in turn.
///
/// An index into the outer layout is a mixed-radix number with one digit for each of its modes; the
/// last digit has no upper bound. The leaves' results may be added up only if their indices add
/// without a carry, so the largest value that each digit can reach is kept across leaves.
class Composer {
 public:
  Composer(const Layout& outer, const Layout& inner)
      : outer_(outer), inner_(inner), modes_(flatten(coalesce(outer))), reach_(modes_.size()) {}

  Layout compose(const Layout& part) {
    if (part.shape().is_integer()) return compose_leaf(flatten(part).front());
    std::vector<Layout> modes;
    modes.reserve(part.rank());
    for (int i = 0; i < part.rank(); ++i) modes.push_back(compose(part.mode(i)));
    return Layout::of_modes(modes);
  }

 private:
  Layout compose_leaf(Mode rest) {
    Modes result;
    for (size_t i = 0; i + 1 < modes_.size() && rest.extent > 1; ++i) {
      const Mode& mode = modes_[i];
      if (rest.stride % mode.extent == 0) {
        rest.stride /= mode.extent;
        continue;
      }
      const bool fits = (rest.extent - 1) * rest.stride < mode.extent;
      if (!fits && mode.extent % rest.stride != 0) reject("stride", rest.stride, mode);
      const int64_t taken = fits ? rest.extent : mode.extent / rest.stride;
      if (rest.extent % taken != 0) reject("extent", rest.extent, mode);
      reach_[i] += (taken - 1) * rest.stride;
      if (reach_[i] >= mode.extent) reject("overlapping stride", rest.stride, mode);
      result.push_back({taken, rest.stride * mode.stride});
      rest = {rest.extent / taken, 1};
    }
    if (rest.extent > 1) {
      result.push_back({rest.extent, checked_multiply(rest.stride, modes_.back().stride)});
    }
    return layout_of(result);
  }

  [[noreturn]] void reject(std::string_view what, int64_t value, const Mode& mode) const {
    refuse("composition of {} and {}: {} {} does not fall evenly on mode {}:{} of the first",
           to_string(outer_), to_string(inner_), what, value, mode.extent, mode.stride);
  }

  const Layout& outer_;
  const Layout& inner_;
  Modes modes_;
  llvm::SmallVector<int64_t, 8> reach_;
};

}  // namespace

Layout coalesce(const Layout& layout) {
  Modes merged;
  for (const Mode& mode : flatten(layout)) {
    if (mode.extent == 1) continue;
    // Subtracting, since extent * stride may overflow where (extent - 1) * stride cannot.
    const bool continues = !merged.empty() && (merged.back().extent - 1) * merged.back().stride ==
                                                  mode.stride - merged.back().stride;
    if (continues) {
      merged.back().extent *= mode.extent;
    } else {
      merged.push_back(mode);
    }
  }
  return layout_of(merged);
}

Layout composition(const Layout& a, const Layout& b) { return Composer(a, b).compose(b); }

Layout complement(const Layout& layout, int64_t size) {
  if (size < 1)
    refuse("complement of {}: the size is {}, but must be 1 or more", to_string(layout), size);
  Modes modes = flatten(coalesce(layout));
  std::ranges::sort(modes, {}, &Mode::stride);
  Modes gaps;
  int64_t covered = 1;
  for (const Mode& mode : modes) {
    if (mode.stride == 0) continue;
    if (mode.stride % covered != 0) {
      refuse("{} has no complement: stride {} is no multiple of {}, which the modes below it span",
             to_string(layout), mode.stride, covered);
    }
    gaps.push_back({mode.stride / covered, covered});
    covered = checked_multiply(mode.extent, mode.stride);
  }
  gaps.push_back({(size - 1) / covered + 1, covered});
  return coalesce(layout_of(gaps));
}

Layout right_inverse(const Layout& layout) {
  const Modes modes = flatten(coalesce(layout));
  Modes inverse;
  for (int64_t covered = 1;; covered *= inverse.back().extent) {
    const auto next = std::ranges::find(modes, covered, &Mode::stride);
    if (next == modes.end()) return coalesce(layout_of(inverse));
    inverse.push_back({next->extent, layout_of({modes.begin(), next}).size()});
  }
}

Layout left_inverse(const Layout& layout) {
  for (const Mode& mode : flatten(layout)) {
    if (mode.extent > 1 && mode.stride == 0) {
      refuse("{} has no left inverse: mode {}:0 repeats an offset", to_string(layout), mode.extent);
    }
  }
  const Layout gaps = with_context("left inverse", [&] { return complement(layout); });
  return right_inverse(Layout::of_modes({layout, gaps}));
}

Layout logical_divide(const Layout& a, const Layout& b) {
  return composition(a, Layout::of_modes({b, complement(b, a.size())}));
}

Layout logical_product(const Layout& a, const Layout& b) {
  const Layout copies = complement(a, checked_multiply(a.size(), b.cosize()));
  return Layout::of_modes({a, composition(copies, b)});
}

}  // namespace tilejit
