#pragma once

// Weights of 4 or 8 bits, which a GEMM multiplies by 16-bit activations. docs/weights.md lists the
// formats, and the tensors that each kind of checkpoint has.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tilejit/coord.hpp"
#include "tilejit/export.h"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// Whose convention a checkpoint's tensors follow.
enum class Checkpoint { gptq, gptq_v2, awq, compressed_tensors, modelopt, gpt_oss, fp8 };

/// A layer's tensors as the checkpoint stores them, with any strides. For a stack of experts, each
/// has a leading dimension.
struct TILEJIT_API PackArgs {
  Tensor codes;  ///< `qweight`, `weight_packed`, `weight` or `*_blocks`.
  Tensor scales;
  Tensor out;              ///< u8 [`packed_bytes`], at a multiple of 16 bytes.
  Tensor zero_points{};    ///< For a format whose name ends in "_zp".
  Tensor global_scales{};  ///< For nvfp4: one f32 for each part.
};

/// Rewrites weights in the layout that the kernels read. That layout may change with any release,
/// so pack weights when they are loaded, and never store the result.
struct TILEJIT_API Pack {
  using Args = PackArgs;

  int64_t n = 0;
  int64_t k = 0;
  std::string format{};       ///< Such as "int4_g128".
  DType dtype = DType::bf16;  ///< Of the activations: bf16 or f16.
  Checkpoint checkpoint = Checkpoint::compressed_tensors;

  /// The rows of each layer in a merged one, such as (4096, 1024, 1024), if each has its own global
  /// scale or tensor scale.
  std::optional<Coord> parts = std::nullopt;
};

struct TILEJIT_API UnpackArgs {
  Tensor in;   ///< What `Pack` wrote.
  Tensor out;  ///< [N, K], or [G, N, K] for a stack, with any strides.
};

/// Writes the 16-bit matrix that packed weights stand for.
struct TILEJIT_API Unpack {
  using Args = UnpackArgs;

  int64_t n = 0;
  int64_t k = 0;
  std::string format{};
  DType dtype = DType::bf16;
};

/// The size of one packed matrix.
TILEJIT_API int64_t packed_bytes(std::string_view format, DType dtype, int64_t n, int64_t k);

}  // namespace tilejit
