#pragma once

// The table of ops. Each header declares its op's `Schema`, `op_of` and `operands_of`.

#include <memory>

#include "codegen/ops/attention/op.hpp"
#include "codegen/ops/copy/op.hpp"
#include "codegen/ops/custom/op.hpp"
#include "codegen/ops/fill/op.hpp"
#include "codegen/ops/gemm/op.hpp"
#include "codegen/ops/moe/op.hpp"
#include "codegen/ops/norm/op.hpp"
#include "codegen/ops/pack/op.hpp"
#include "codegen/ops/quantize/op.hpp"
#include "codegen/ops/rope/op.hpp"
#include "codegen/ops/route/op.hpp"
#include "codegen/ops/scan/op.hpp"
#include "codegen/ops/sort/op.hpp"

/// Applies `EACH` to the problem struct of every op but `Custom`, whose calls have no struct. It is
/// a macro because the library instantiates and exports `Plan` and `Problem` for each of them.
#define TILEJIT_FOR_EACH_OP(EACH) \
  EACH(Gemm)                      \
  EACH(Copy)                      \
  EACH(Scan)                      \
  EACH(Sort)                      \
  EACH(Fill)                      \
  EACH(Moe)                       \
  EACH(Quantize)                  \
  EACH(Pack)                      \
  EACH(Unpack)                    \
  EACH(Norm)                      \
  EACH(Rope)                      \
  EACH(Attention)                 \
  EACH(Route)

namespace tilejit {

/// The one reader of problems: from manifests, the command line and the API.
std::unique_ptr<Op> read_op(const Json& problem);

}  // namespace tilejit
