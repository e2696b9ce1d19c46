#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/dispatcher.hpp"
#include "runtime/engine.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {

/// The problem's op, with its files read.
std::unique_ptr<Op> open_problem(const Problem& problem);

/// Runs `work`, and returns why it failed if that was the fault of this problem alone.
std::string failure_of(const Problem& problem, llvm::function_ref<void()> work);

struct Runtime::State {
  std::shared_ptr<Engine> engine;
  std::shared_ptr<const Recorder> recorder;  ///< Null unless recording.
  std::optional<Target> named_target;

  /// Every plan and one-shot call of one problem shares a dispatcher, so preparing one serves all.
  OnceMap<std::string, std::shared_ptr<Dispatcher>> by_identity{};
  const std::shared_ptr<Dispatcher>& dispatcher(std::unique_ptr<Op> op);

  /// The same dispatchers, keyed by a problem struct's `PlanKey`, which is cheap enough to build on
  /// every call.
  OnceMap<std::string, std::shared_ptr<Dispatcher>> by_fields{};

  /// The card to generate code for in work that needs no GPU, such as `warm` and `emit`.
  Card card() const;
};

}  // namespace tilejit
