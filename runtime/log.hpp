#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "tilejit/runtime.hpp"

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming)
}

namespace tilejit {

/// A logger that is in no global registry. It writes to the user's sink, and to standard error from
/// the level that `TILEJIT_LOG` names, if it is set.
class Log {
 public:
  explicit Log(std::function<void(LogLevel, std::string_view)> sink);

  void write(LogLevel level, std::string_view message) const;

 private:
  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace tilejit
