#pragma once

#include <cstddef>

#include <llvm/ADT/STLExtras.h>

namespace tilejit {

/// Calls `job(0)` to `job(count - 1)` on as many threads as the process has cores for. Once one has
/// thrown, no more start, and the exception of the first is rethrown. No thread outlives the call,
/// so the process may fork afterwards.
void parallel_for(size_t count, llvm::function_ref<void(size_t)> job);

/// While this lives, each `parallel_for` that this thread calls runs `check` on this thread before
/// each job that it takes. To interrupt the work, `check` throws.
class InterruptScope {
 public:
  explicit InterruptScope(void (*check)());
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  void (*outer_)();
};

}  // namespace tilejit
