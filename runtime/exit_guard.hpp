#pragma once

namespace tilejit {

/// Marks work inside NVRTC or the driver, which crashes if another thread ends the process
/// meanwhile, because `exit` destroys their static objects. Guards must not be nested.
class ExitGuard {
 public:
  /// Never returns once `close` has been called.
  ExitGuard();
  ~ExitGuard();
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;

  /// Waits for the guarded work in progress, and lets no more start. Call it just before `exit`:
  /// `atexit` is too late, since NVRTC registers destructors of its own as it compiles.
  static void close();
};

}  // namespace tilejit
