#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "codegen/op.hpp"
#include "runtime/engine.hpp"
#include "runtime/once_map.hpp"

namespace tilejit {

/// Runs one problem of any op, on whichever device a call is for. It is what a `Plan` holds.
class Dispatcher {
 public:
  Dispatcher(std::shared_ptr<Engine> engine, std::unique_ptr<Op> op);

  void prepare(Range sizes);
  void run(Operands operands, Stream stream, const LaunchOptions& options);

 private:
  struct OnDevice {
    CUdevice device;
    Target target;
    std::unique_ptr<KernelSet> set;
    mutable std::vector<std::atomic<CUkernel>> kernels;  ///< Null until loaded.
  };

  const OnDevice& on_device(CUdevice device);

  std::shared_ptr<Engine> engine_;
  std::unique_ptr<Op> op_;
  std::string name_;
  OnceMap<CUdevice, OnDevice> devices_;
};

}  // namespace tilejit
