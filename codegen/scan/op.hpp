#pragma once

#include <memory>

#include "codegen/op.hpp"
#include "tilejit/scan.hpp"

namespace tilejit {

std::unique_ptr<Op> make_op(const Scan& problem, Range sizes = {});

namespace scan {

std::unique_ptr<Op> read(const Json& object);

/// The op as a GPU with no TMA or clusters runs it, for tests on one that has them.
std::unique_ptr<Op> make_portable_op(const Scan& problem);

}  // namespace scan
}  // namespace tilejit
