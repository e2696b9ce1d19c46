#pragma once

#include <memory>
#include <vector>

#include "codegen/base/tunable.hpp"
#include "runtime/dispatcher.hpp"

namespace tilejit {

/// One call's operands in the current context, to check and time ways of doing it with.
class Trial {
 public:
  Trial(std::shared_ptr<Engine> engine, std::vector<TrialOperand> operands, LaunchOptions options);

  /// Has every kernel of the op, whatever the miss policy. It needs no context.
  static std::unique_ptr<Dispatcher> compiled(const std::shared_ptr<Engine>& engine,
                                              std::unique_ptr<Op> op, const Target& target);

  /// Of all the outputs, which are poison before the call.
  uint64_t checksum(Dispatcher& way) const;

  /// Afterwards it rests for as long as that took, lest the card throttle.
  double microseconds(Dispatcher& way) const;

 private:
  void run(Dispatcher& way, int copy) const;
  void run_helper(std::unique_ptr<Op> op, Operands operands) const;

  std::shared_ptr<Engine> engine_;
  std::vector<TrialOperand> operands_;
  LaunchOptions options_;
  std::shared_ptr<CUstream_st> stream_;
  int copies_ = 1;  ///< Of the weights.
  std::vector<std::shared_ptr<std::byte>> memory_;
  std::shared_ptr<std::byte> sum_;
};

}  // namespace tilejit
