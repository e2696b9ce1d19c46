#include "runtime/exit_guard.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

namespace tilejit {
namespace {

std::atomic<int> live_guards = 0;
std::atomic<bool> is_exiting = false;

void drop_guard() {
  if (--live_guards == 0) live_guards.notify_all();
}

}  // namespace

ExitGuard::ExitGuard() {
  // A forked child has none of its parent's other threads, so it must not wait for their guards.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { live_guards = 0; });
  ++live_guards;
  if (!is_exiting) return;
  drop_guard();
  for (;;) pause();
}

ExitGuard::~ExitGuard() { drop_guard(); }

void ExitGuard::close() {
  is_exiting = true;
  for (int seen = live_guards; seen != 0; seen = live_guards) live_guards.wait(seen);
}

}  // namespace tilejit
