#include "runtime/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

namespace tilejit {
namespace {

/// Each compile takes about 100 MB, and more threads than this gain little.
constexpr int kMostThreads = 16;

size_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) != 0) return kMostThreads;
  return std::min(CPU_COUNT(&cores), kMostThreads);
}

thread_local void (*check_for_interrupt)() = nullptr;

}  // namespace

InterruptScope::InterruptScope(void (*check)())
    : outer_(std::exchange(check_for_interrupt, check)) {}

InterruptScope::~InterruptScope() { check_for_interrupt = outer_; }

void parallel_for(size_t count, llvm::function_ref<void(size_t)> job) {
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> errors(count);
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) {
      try {
        if (check_for_interrupt != nullptr) check_for_interrupt();
        job(i);
      } catch (...) {
        errors[i] = std::current_exception();
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t i = 1; i < std::min(count, usable_cores()); ++i) helpers.emplace_back(work);
    work();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace tilejit
