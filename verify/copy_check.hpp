#pragma once

#include <optional>
#include <string>

#include "tilejit/copy.hpp"
#include "verify/gpu.hpp"

namespace tilejit::verify {

/// Random bits, which for bool are 0 or 1.
void fill_random_bits(const Buffer& buffer, DType dtype);

/// What is wrong with `dst` as a copy of `src`, or nothing. Where dtypes differ, the tensors lie in
/// these buffers, which are checked on the host.
std::optional<std::string> check_copy(const CopyArgs& args, const Buffer& from, const Buffer& to);

}  // namespace tilejit::verify
