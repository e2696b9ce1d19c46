#pragma once

#include "runtime/driver.hpp"

namespace tilejit {

/// Makes the right context current while it lives, and leaves the thread as it found it.
///
/// The right context is the stream's. For a default stream it is the thread's current context. If
/// the thread has none, it is the primary context of the device that holds `memory`, or else of the
/// first device.
class ContextScope {
 public:
  explicit ContextScope(CUstream stream = nullptr, const void* memory = nullptr);

  /// The thread's context if it is on this device, or else the device's primary one.
  explicit ContextScope(CUdevice device);

  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  CUdevice device() const;

 private:
  void push(CUcontext context);

  const Driver& driver_;
  bool pushed_ = false;
};

}  // namespace tilejit
