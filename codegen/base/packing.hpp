#pragma once

// What the host derives from a format of packed weights. templates/packed/layout.cuh has the
// layout.

#include <array>
#include <cstdint>
#include <string>

#include "codegen/base/format.hpp"
#include "templates/packed/layout.cuh"

namespace tilejit {

/// `dtype` is that of the activations. Formats that differ only in how many elements share a wide
/// scale have the same packing, and so share their kernels.
Packing packing_of(const Format& format, DType dtype);

/// Such as "u4_g128_zp", for a kernel's name.
std::string packing_name(const Packing& packing);

/// An initialiser for it in CUDA source.
std::string packing_source(const Packing& packing);

/// How many equal parts a GEMM cuts K into. A row's bits depend on this, so it must not depend on
/// M.
int parts_of_k(int64_t n, int64_t k);

/// Square matrices of these widths have every number of parts between them.
inline constexpr std::array<int64_t, 3> kWidthsOfAllParts = {128, 512, 1024};

/// Refuses a dtype, an N or a K that the format cannot be packed for.
void check_packable(std::string_view op, const Format& format, DType dtype, int64_t n, int64_t k);

/// For sizes that passed.
PackedShape packed_shape(const Packing& packing, int64_t n, int64_t k);

/// Refuses a tensor that is not one buffer of this size, or a stack of them, suitably aligned.
void check_packed(std::string_view op, std::string_view name, const Tensor& tensor, int64_t bytes);

}  // namespace tilejit
