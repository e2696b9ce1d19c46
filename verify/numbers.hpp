#pragma once

// Elements on the host, for references that share no code with the kernels' conversions.

#include <complex>
#include <cstddef>

#include "tilejit/tensor.hpp"

namespace tilejit::verify {

/// Exact for every dtype but the 128-bit integers.
std::complex<long double> value_of(const std::byte* element, DType dtype);

/// Whether `result` is what converting `source` should give: for reals, no number of its dtype is
/// nearer, and a tie went to the even one.
bool is_conversion(const std::byte* source, DType from, const std::byte* result, DType to);

}  // namespace tilejit::verify
