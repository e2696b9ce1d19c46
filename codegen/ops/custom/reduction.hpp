#pragma once

#include <string>

#include "codegen/emit/source_writer.hpp"
#include "tilejit/distribution.hpp"
#include "tilejit/layout.hpp"

namespace tilejit::custom {

/// What has a result of its own in a reduction.
enum class Per { tile, row, column };

/// How a block combines the elements of a register tile, each once and in a fixed order. A thread
/// first combines its own slots, then shuffles with other lanes, and what is still apart after
/// that meets in shared memory. templates/custom/reduce.cuh carries it out.
struct Reduction {
  Layout result;  ///< From a slot to which of its thread's results it goes into.
  Layout term;    ///< From a slot to its place among the slots of that result.
  int lanes = 0;  ///< The bits of a thread's number over which shuffles combine.
  Layout copy;    ///< From a thread to 0, unless a lower one has the same values after shuffling.
  Layout group;   ///< From a thread to its group. A group's threads want the same results.
  Layout part;    ///< From a thread to which of its group's partial results it has.
};

Reduction reduction_of(const Distribution& distribution, Per per);

/// Emits the reductions of the tile whose generated struct is `spec`, in a block of `threads`.
void emit_reductions(SourceWriter& out, const std::string& spec, const Distribution& distribution,
                     int threads);

}  // namespace tilejit::custom
