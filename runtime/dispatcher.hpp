#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "codegen/base/op.hpp"
#include "runtime/engine.hpp"
#include "runtime/once_map.hpp"
#include "runtime/recorder.hpp"

namespace tilejit {

/// Runs one problem of any op, on whichever device a call is for. It is what a `Plan` holds.
class Dispatcher {
 public:
  Dispatcher(std::shared_ptr<Engine> engine, std::unique_ptr<Op> op,
             std::shared_ptr<const Recorder> recorder = nullptr);

  /// Loads the kernels for these sizes into the current context, and returns whether the cache had
  /// them all. The others are compiled. If compiling is off they are left out, and then it is
  /// enough that the cache has the set's core.
  bool load(Range sizes);

  /// The same, but a kernel that is left out is an error.
  void prepare(Range sizes);

  int64_t workspace_bytes(Operands operands) const {
    return op_->workspace_bytes({name_, operands});
  }

  /// Each takes in the one before it.
  enum class Search { loaded, cached, core };

  /// Whether the call could be made with no compile. It checks the call, but launches nothing.
  bool has_kernels_for(Operands operands, Stream stream, const LaunchOptions& options,
                       Search where);

  void run(Operands operands, Stream stream, const LaunchOptions& options);

 private:
  struct OnDevice {
    CUdevice device;
    Target target;
    std::unique_ptr<KernelSet> set;
    mutable std::vector<std::atomic<CUkernel>> kernels;  ///< Null until loaded.
    mutable std::vector<std::atomic<bool>> is_left_to_core;
  };

  const OnDevice& on_device(CUdevice device);

  /// Whether compiling is off, and the cache has the set's whole core.
  bool can_use_core(const OnDevice& on) const;

  /// Loads the core, and leaves the calls of these kernels to it. Returns false if it cannot be
  /// used.
  bool leave_to_core(const OnDevice& on, llvm::ArrayRef<int> missing);

  [[noreturn]] void fail_not_cached(Range sizes, const Target& target) const;

  std::shared_ptr<Engine> engine_;
  std::unique_ptr<Op> op_;
  std::string name_;
  std::shared_ptr<const Recorder> recorder_;
  Recorder::Seen seen_;
  OnceMap<CUdevice, OnDevice> devices_;

  /// The device of the latest call. It lets most calls skip the locks.
  std::atomic<const OnDevice*> last_device_ = nullptr;
};

}  // namespace tilejit
