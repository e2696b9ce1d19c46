#pragma once

// The operands of an op that works on each row of a batch of matrices, and may give it FP8 scales.

#include <string_view>

#include "templates/quantize/params.cuh"
#include "tilejit/gemm.hpp"

namespace tilejit::quantize {

void check_rows(std::string_view op, std::string_view name, const Tensor& tensor);

/// For a tensor that is written, and has the shape of `in`.
void check_output(std::string_view op, std::string_view name, const Tensor& out, const Tensor& in);

void check_scales(std::string_view op, Scaling scaling, const Tensor& scales, const Tensor& in);

BatchedRows rows_of(const Tensor& tensor);
BatchedRows scale_rows_of(const Tensor& scales, const Tensor& in);

}  // namespace tilejit::quantize
