#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codegen/base/op.hpp"
#include "tilejit/coord.hpp"

namespace tilejit {

/// One way to do a call.
struct Contender {
  std::string config;
  double model_microseconds = 0;
  std::unique_ptr<Op> op;  ///< Does every call that way.
};

/// An operand to time a call with. It holds random numbers, unless it has `values`.
struct TrialOperand {
  enum class Role { input, weights, output };

  std::string name;
  Role role = Role::input;
  Tensor tensor;  ///< With no memory yet. Its first stride and extent span it all.
  std::vector<int32_t> values{};
};

/// Kernels among which a measurement may choose, since they all give the same bits.
class Tunable {
 public:
  virtual ~Tunable() = default;

  /// What its records are filed under, in this release and in every later one.
  virtual Json identity() const = 0;

  /// The sizes that share their choice with this one.
  virtual Range bucket_of(int64_t size) const = 0;

  /// The size to time that bucket at, if calls may be as large: this one or a larger one of it.
  virtual int64_t usual_size(int64_t size) const = 0;

  /// The choice that is made with no record, and then the next best by the model.
  virtual std::vector<Contender> contenders(int64_t size, int count) const = 0;

  virtual std::vector<TrialOperand> trial_operands(int64_t size) const = 0;

  /// Makes this the choice for those sizes, unless they have one. Refuses a config that it lacks.
  virtual void adopt(Range sizes, std::string_view config) = 0;
};

}  // namespace tilejit
