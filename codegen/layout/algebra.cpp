// The operations on layouts. Each either keeps its law at every coordinate, or refuses.

#include "codegen/arithmetic.hpp"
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

}  // namespace tilejit
