#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "codegen/ops/gemm/problem/problem.hpp"
#include "tilejit/runtime.hpp"
#include "verify/data.hpp"
#include "verify/gemm_reference.hpp"

namespace tilejit::verify {

enum class Fit {
  packed,   ///< But for inputs that FP8 needs TMA to address.
  bare,     ///< The same with no guard regions, so that a sanitizer sees any byte past the end.
  padded,   ///< Poison follows each line, up to a pitch that TMA takes.
  awkward,  ///< The inputs are padded. All else is misaligned, with odd strides.
};

/// Where `b_up` lies in relation to `b`.
enum class Gating { concatenated, separate, interleaved };

/// How a problem's operands lie in memory.
struct Arrangement {
  int64_t batch = 1;
  Fit fit = Fit::packed;
  int64_t a_offset = 0;          ///< Elements past an aligned address.
  Major scales = Major::column;  ///< Of `a` and `out`. Those of the weights have the other order.
  Gating gating = Gating::concatenated;
  bool is_in_place = false;  ///< Each matrix operand of the dtype of `out` is `out`.
};

using GemmCall = std::function<void(const GemmArgs&)>;

/// Random operands for any problem. An element's value depends on its indices alone, so a row of
/// the first matrix is the same whatever M, the grouping and the arrangement are.
///
/// Sorted groups share the rows evenly, masked groups are full, and an indexed batch takes the
/// weights in turn. A scalar operand is a number, unless it has a stated dtype. Each group or
/// matrix of a batch has its own of all that it can.
class GemmData {
 public:
  /// So many copies of the weights that a graph which goes round them gets no help from L2.
  static int copies_for_timing(const Gemm& problem, int64_t batch);

  /// With that many copies.
  static GemmData for_timing(const Gemm& problem, int64_t m, int64_t batch = 1);

  GemmData(Gemm problem, int64_t m, const Arrangement& arrangement, int copies = 1);

  GemmData(const GemmData&) = delete;
  GemmData& operator=(const GemmData&) = delete;

  const Gemm& problem() const { return problem_; }
  int64_t m() const { return m_; }

  /// Of one copy.
  int64_t weight_bytes() const;

  GemmArgs args(int copy = 0) const;

  /// Replaces the offsets or counts.
  void route(const std::vector<int32_t>& table);

  /// The plan's call, with a workspace of its own as an engine would give it.
  GemmCall call_of(const Plan<GemmArgs>& plan, const LaunchOptions& options) const;

  /// The median time of one call, in a graph of at least 10 calls that cycle through the copies of
  /// the weights.
  double microseconds(const GemmCall& call, int replays = 5) const;

  /// Poisons the outputs, makes one call and says what is wrong with the result. The reference is
  /// computed by the first check, and again by the first after each `route`. The inputs may be
  /// changed until then.
  std::optional<std::string> check(const GemmCall& call) const;

  /// `out`, and then its scales if it has any.
  const std::vector<Matrix>& outputs() const { return outputs_; }

 private:
  Placement placement(DType dtype, int64_t rows, int64_t columns, Major major, bool is_input) const;
  Tensor add_input(DType dtype, int64_t batch, int64_t rows, int64_t columns, Major major,
                   int64_t offset = 0);
  Tensor add_other(std::vector<Matrix>& owner, DType dtype, int64_t batch, int64_t rows,
                   int64_t columns, Major major = Major::row) const;
  void add_weights();
  void add_scales();
  void add_operand(const EpilogueOperand& operand);
  void add_routing();

  Gemm problem_;
  gemm::Formats formats_;
  int64_t m_;
  Arrangement arrangement_;
  int copies_;
  int64_t batch_;     ///< The matrices of `a` and `out`.
  int64_t matrices_;  ///< Those of one copy of `b`.
  bool is_gated_;
  std::vector<Matrix> inputs_;
  std::vector<Matrix> outputs_;
  Buffer routing_{0};
  std::vector<Operand> operands_;
  GemmArgs all_;  ///< Its weights and their scales have every copy.
  mutable std::optional<GemmReference> reference_;
};

}  // namespace tilejit::verify
