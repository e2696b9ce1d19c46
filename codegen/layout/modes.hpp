#pragma once

#include <cstdint>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include "tilejit/layout.hpp"

namespace tilejit {

/// One leaf of a layout.
struct Mode {
  int64_t extent;
  int64_t stride;
};

using Modes = llvm::SmallVector<Mode, 8>;

/// The leaves, fastest first.
Modes flatten(const Layout& layout);

/// The flat layout of these leaves: `1:0` for none, and no parentheses round one.
Layout layout_of(llvm::ArrayRef<Mode> modes);

}  // namespace tilejit
