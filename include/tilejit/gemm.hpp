#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tilejit/export.h"
#include "tilejit/operand.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// What one f32 scale of an FP8 matrix covers. An element stands for its value times its scale.
enum class Scaling {
  tensor,  ///< A whole matrix.
  row,     ///< A row: a token of the activations, or an output channel of the weights.
  block,   ///< 1×128 of the activations, or 128×128 of the weights.
};

/// The values that the scales of an FP8 output may take. They are stored as f32 either way.
enum class ScaleFormat {
  f32,
  ue8m0,  ///< Each is rounded up to a power of two, as checkpoints with this `scale_fmt` expect.
};

/// How the rows of `a` are shared out among several matrices of weights, such as experts.
enum class Grouping {
  none,
  sorted,   ///< `a` is [M, K], and group g has the rows from `offsets[g]` to `offsets[g + 1]`.
  masked,   ///< `a` is [G, M, K], and group g has the first `counts[g]` rows of its matrix.
  indexed,  ///< A batch, in which matrix i of `out` is the product with matrix `offsets[i]` of `b`.
};

/// A name in an epilogue.
struct EpilogueOperand {
  enum class Kind {
    scalar,  ///< A number, or a tensor of one element.
    row,     ///< [N]: the same for every row, as a bias is.
    column,  ///< [M]
    matrix,  ///< [M, N], row-major. It may be `out` itself.
  };

  std::string name;
  Kind kind = Kind::scalar;

  /// bf16, f16 or f32. Default: f32 for a scalar; otherwise that of `out`, or bf16 if that is FP8.
  std::optional<DType> dtype = std::nullopt;
};

/// The operands of one call. For a strided batch, give `out` a leading batch dimension; each other
/// tensor has it too, or is shared by the whole batch. docs/gemm.md has every shape.
struct TILEJIT_API GemmArgs {
  Tensor a;    ///< [M, K]
  Tensor b;    ///< [N, K], or [G, N, K] for groups. The gate's weights if the epilogue is gated.
  Tensor out;  ///< [M, N], row-major

  Tensor a_scales{};
  Tensor b_scales{};
  Tensor out_scales{};  ///< [M, N/128], for an FP8 `out`.

  Tensor b_up{};  ///< Shaped like `b`, for a gated epilogue.
  Tensor b_up_scales{};

  Tensor offsets{};  ///< [G + 1] of i32, or one for each matrix of an indexed batch.
  Tensor counts{};   ///< [G] of i32

  /// For masked groups: a typical count, to choose the tiles by. Default: M.
  std::optional<int64_t> expected_rows = std::nullopt;

  Operands operands{};  ///< The epilogue's. This is a view, which must outlive the call.
  Tensor workspace{};   ///< At least `Plan::workspace_bytes`. Default: from the stream's pool.

  /// For a one-shot call with FP8 inputs. Default: it is taken from the shapes of the scales. A
  /// plan refuses it, since a plan's problem states its scaling.
  std::optional<Scaling> scaling = std::nullopt;
};

/// What is fixed about `out = a · bᵀ` from one call to the next. M and the batch count are not.
struct TILEJIT_API Gemm {
  using Args = GemmArgs;

  int64_t n = 0;
  int64_t k = 0;
  DType dtype = DType::bf16;  ///< Of `a` and `b`: bf16, f16, e4m3 or e5m2.

  /// f32, e4m3 with a scale for each 1×128, or the inputs' 16-bit type, which is the default. FP8
  /// inputs give bf16 (the default) or f16 instead of that.
  std::optional<DType> out_dtype = std::nullopt;

  Major a_major = Major::row;
  Major b_major = Major::row;
  int sm_budget = 0;  ///< The number of SMs to choose tiles for and stay within. Zero means all.

  std::optional<DType> b_dtype = std::nullopt;  ///< To multiply one FP8 type by the other.
  Scaling scaling = Scaling::tensor;            ///< Of FP8 inputs.

  /// What to store, such as "gelu(acc + bias)". One that names `gate` and `up` instead of `acc` is
  /// gated: those are the products with `b` and with `b_up`.
  std::string epilogue{};
  std::vector<EpilogueOperand> operands{};

  Grouping grouping = Grouping::none;
  int64_t groups = 0;

  /// Lets K be split among SMs where that is faster, as it is for a narrow N. Results are still the
  /// same on every run, but a row's bits then depend on M.
  bool split_k = false;

  ScaleFormat scale_fmt = ScaleFormat::f32;  ///< Of `out_scales`, if `out` is e4m3.

  /// A format of 4- or 8-bit weights, such as "int4_g128". `b` and `b_up` are then buffers that
  /// `Pack` wrote for this dtype, N and K, and `a` is bf16 or f16.
  std::string b_format{};
};

}  // namespace tilejit
