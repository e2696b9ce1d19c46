#pragma once

// A call's scales and the operands of its epilogue, which kernels read through their strides.

#include "codegen/call.hpp"
#include "codegen/gemm/variant.hpp"
#include "templates/gemm/params.cuh"

namespace tilejit::gemm {

/// For a call whose `out` has been checked.
void check_tables(const Gemm& problem, const Variant& variant, const Call& call);

/// Fills in those of a checked call.
void bind_tables(const Gemm& problem, const Variant& variant, const Call& call, GemmParams& params);

/// Whether the epilogue reads `out`, so that no element may be computed twice.
bool is_in_place(const GemmParams& params);

}  // namespace tilejit::gemm
