#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tilejit/runtime.hpp"
#include "verify/gemm_data.hpp"

namespace tilejit::verify {

/// `top_k` experts for each token, each drawn on its own.
std::vector<int64_t> random_routing(const Moe& problem, int64_t tokens, uint64_t seed);

/// The bytes of one expert's weights, without padding, or scales that are operands of their own.
int64_t bytes_of_expert(const Moe& problem);

/// Random operands for a MoE layer of one token or more, and its reference.
///
/// One bound on the error of the whole layer would, for FP8, be as large as the result. So the
/// reference goes step by step: it routes and sums on the host, and between those holds each GEMM
/// to its float64 product within `GemmReference`'s bound. A GEMM row's bits do not depend on where
/// it lies, so the layer must then give exactly the reference's bits.
class MoeData {
 public:
  /// An awkward fit has misaligned tokens and output, and column-major router weights.
  MoeData(const Moe& problem, int64_t tokens, const Arrangement& arrangement,
          DType id_dtype = DType::i32, int copies = 1);

  /// With that copy of the weights, and no workspace.
  MoeArgs args(int copy = 0) const;

  const Matrix& out() const { return out_; }

  /// Replaces the ids, which are random at first. Each that is skipped gets a weight of NaN.
  void route(const std::vector<int64_t>& ids);

  /// Poisons the output, makes one call and says what is wrong with the result. If the output is
  /// large, it checks evenly spaced tokens.
  std::optional<std::string> check(const Runtime& runtime,
                                   const std::function<void(const MoeArgs&)>& call) const;

 private:
  bool is_skipped(int64_t slot) const { return ids_[slot] < 0 || ids_[slot] >= problem_.experts; }

  void give_each_expert_one_scale() const;

  /// Makes a GEMM's `a` and its scales from the first `routed_` of these rows.
  std::optional<std::string> quantize(const Runtime& runtime, const Tensor& rows,
                                      const GemmArgs& gemm) const;

  std::optional<std::string> gather(const Runtime& runtime) const;
  std::optional<std::string> multiply(const Runtime& runtime) const;
  std::optional<std::string> check_sums() const;

  Moe problem_;
  int64_t tokens_;
  Arrangement arrangement_;
  DType id_dtype_;
  GemmData up_;  ///< With the gate too, if there is one.
  GemmData down_;
  Matrix in_;
  Matrix out_;
  Buffer ids_on_gpu_;
  Buffer router_weights_;

  // For each slot, which is one of a token's choices.
  std::vector<int64_t> ids_;
  std::vector<int64_t> rows_;  ///< Of the reference's GEMMs.

  int64_t routed_ = 0;  ///< How many slots have an expert. Their rows come first.
};

}  // namespace tilejit::verify
