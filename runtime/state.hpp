#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "runtime/dispatcher.hpp"
#include "runtime/engine.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {

/// An op's name and its problem's fields. Unlike the problem's JSON, it costs a call nothing to
/// make.
using ProblemKey = std::pair<std::string_view, std::array<int64_t, 8>>;

struct Runtime::State {
  std::shared_ptr<Engine> engine;
  std::optional<Target> named_target;

  /// Plans and one-shot calls of one problem share these, so preparing a plan serves both.
  OnceMap<ProblemKey, std::shared_ptr<Dispatcher>> dispatchers{};

  template <class MakeOp>
  const std::shared_ptr<Dispatcher>& dispatcher(const ProblemKey& key, MakeOp make_op) {
    return dispatchers.get(key, [&] { return std::make_shared<Dispatcher>(engine, make_op()); });
  }

  /// The target of work that needs no GPU.
  Target target() const;
};

}  // namespace tilejit
