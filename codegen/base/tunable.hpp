#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codegen/base/op.hpp"
#include "tilejit/coord.hpp"

namespace tilejit {

/// One candidate that the tuner can time.
struct Contender {
  std::string config;
  double model_microseconds = 0;
  std::unique_ptr<Op> op;  ///< An op that uses this candidate for every call.
};

/// An operand to time a call with. It holds random numbers, unless it has `values`.
struct TrialOperand {
  enum class Role { input, weights, output };

  std::string name;
  Role role = Role::input;
  Tensor tensor;  ///< It has no memory yet. Its first extent times its first stride is its size.
  std::vector<int32_t> values{};
};

/// Kernels among which a measurement may choose, since they all give the same bits.
class Tunable {
 public:
  virtual ~Tunable() = default;

  /// The key of its tuning records. It must not change between releases.
  virtual Json identity() const = 0;

  /// The same with the problem spelt as its caller did. Release 0.1 filed records under this.
  virtual Json identity_as_stated() const = 0;

  /// The range of sizes that share a choice of kernel with this size.
  virtual Range bucket_of(int64_t size) const = 0;

  /// The size at which to time this size's bucket, unless the problem's range ends sooner. It is in
  /// the bucket, and is no smaller than `size`.
  virtual int64_t usual_size(int64_t size) const = 0;

  /// Up to `count` candidates: first the default choice, and then the next best by the cost model.
  virtual std::vector<Contender> contenders(int64_t size, int count) const = 0;

  virtual std::vector<TrialOperand> trial_operands(int64_t size) const = 0;

  /// Uses this config for these sizes, unless they already have a tuned choice. Refuses an unknown
  /// config.
  virtual void adopt(Range sizes, std::string_view config) = 0;
};

}  // namespace tilejit
