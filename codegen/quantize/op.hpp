#pragma once

#include <memory>

#include "codegen/op.hpp"
#include "tilejit/quantize.hpp"

namespace tilejit {

std::unique_ptr<Op> make_op(const Quantize& problem, Range sizes = {});

namespace quantize {

/// Of a kernel that walks rows by `for_each_chunk`.
inline constexpr int kChunkThreads = 256;

/// The blocks that give each thread of such a kernel one chunk of this width.
int64_t blocks_for_chunks(int64_t rows, int64_t columns, int width);

std::unique_ptr<Op> read(const Json& object);

}  // namespace quantize
}  // namespace tilejit
