#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilejit/gemm.hpp"
#include "verify/gpu.hpp"

namespace tilejit::verify {

/// What a call must write: each element in float64, with a bound on its error. The files in
/// kernels/ derive the bounds.
class GemmReference {
 public:
  /// Computes the reference from what the operands hold now. It must therefore be constructed
  /// before a call that reads `out`, or that leaves some rows of `out` unwritten.
  GemmReference(const Gemm& problem, const GemmArgs& args);

  /// What is wrong with the outputs, or nothing. NaN is always wrong. A row in no group must be as
  /// it was, with poison for scales, and a row in several may hold anything.
  std::optional<std::string> check(const GemmArgs& args) const;

 private:
  bool has_powers_of_two_;  ///< As the scales of the output.
  Buffer groups_{0};
  Buffer expected_{0};
};

/// The same for a plain 16-bit call that has been made.
std::optional<std::string> check_gemm(const GemmArgs& args);

/// For each row of each matrix of `out`, which matrix of `b` it is multiplied by: -1 for none, and
/// -2 for several.
std::vector<int> groups_of_rows(const Gemm& problem, const GemmArgs& args);

}  // namespace tilejit::verify
