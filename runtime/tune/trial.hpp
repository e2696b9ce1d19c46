#pragma once

#include <memory>
#include <vector>

#include "codegen/base/tunable.hpp"
#include "runtime/dispatcher.hpp"

namespace tilejit {

/// The operands of one call, allocated in the current context, on which candidates are checked and
/// timed.
class Trial {
 public:
  Trial(std::shared_ptr<Engine> engine, std::vector<TrialOperand> operands, LaunchOptions options);

  /// Compiles all of the op's kernels, even if `on_miss` is `fail`, and returns a dispatcher for
  /// it. It needs no context.
  static std::unique_ptr<Dispatcher> compiled(const std::shared_ptr<Engine>& engine,
                                              std::unique_ptr<Op> op, const Target& target);

  /// Fills the outputs with 0xff bytes, makes the call, and returns a checksum of all the outputs.
  uint64_t checksum(Dispatcher& way) const;

  /// Times the call. It then sleeps for as long as the timing took, so that the GPU does not
  /// throttle.
  double microseconds(Dispatcher& way) const;

 private:
  void run(Dispatcher& way, int copy) const;
  void run_helper(std::unique_ptr<Op> op, Operands operands) const;

  std::shared_ptr<Engine> engine_;
  std::vector<TrialOperand> operands_;
  LaunchOptions options_;
  std::shared_ptr<CUstream_st> stream_;
  int copies_ = 1;  ///< The number of copies of the weights.
  std::vector<std::shared_ptr<std::byte>> memory_;
  std::shared_ptr<std::byte> sum_;
};

}  // namespace tilejit
