#pragma once

// Orders a call against the streams of its tensors' frameworks. Both functions need a current
// context, and do nothing in a capture, since a graph can depend on nothing outside itself.

#include "tilejit/launch.hpp"

namespace tilejit::python {

/// Makes later work in `consumer` wait for the work that is now queued in `producer`.
void wait_for_stream(Stream consumer, Stream producer);

/// Blocks until the work that is queued in `stream` has ended.
void finish_stream(Stream stream);

}  // namespace tilejit::python
