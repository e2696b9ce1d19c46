#pragma once

// The rules of a MoE problem, and what follows from one that keeps them.

#include <string_view>

#include <llvm/ADT/SmallVector.h>

#include "codegen/base/format.hpp"
#include "codegen/base/shapes.hpp"
#include "tilejit/launch.hpp"
#include "tilejit/moe.hpp"

namespace tilejit::moe {

/// One of the matrices that each expert has, and the names of its operands.
struct Projection {
  std::string_view weights;
  std::string_view scales;
  std::string_view bias;
  Dimension n;
  Dimension k;
};

/// The gate, if there is one, then up and down. It allocates nothing.
llvm::SmallVector<Projection, 3> projections_of(const Moe& problem);

inline DType weight_dtype_of(const Moe& problem) {
  return problem.weight_dtype.value_or(problem.dtype);
}

/// The format of the rows that the weights are multiplied with.
const Format& row_format_of(const Moe& problem);
const Format& weight_format_of(const Moe& problem);

/// A row's scale is not known until the whole row is, so no GEMM can write such rows itself.
inline bool has_row_scales(const Moe& problem) {
  return row_format_of(problem).scaling() == Scaling::row;
}

/// Each token is `top_k` rows of a GEMM.
int64_t most_tokens(const Moe& problem);

void check_problem(const Moe& problem);
void check_tokens(const Moe& problem, Range tokens);

}  // namespace tilejit::moe
