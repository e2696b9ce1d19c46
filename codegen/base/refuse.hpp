#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "codegen/base/printable.hpp"
#include "tilejit/error.hpp"

namespace tilejit {

/// Every `Error` is thrown here, so no message can hold a control character from a user's input.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, fmt::format_string<Args...> format,
                                                 Args&&... args) {
  throw Error(code, printable(fmt::format(format, std::forward<Args>(args)...)));
}

/// Rejects input. The message names the argument, its value, the rule and, if there is one, the
/// fix.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(fmt::format_string<Args...> format,
                                                   Args&&... args) {
  fail(ErrorCode::invalid_argument, format, std::forward<Args>(args)...);
}

/// Returns the result of `work`. If it fails, the error's message is prefixed with where it
/// happened.
template <class Work>
decltype(auto) with_context(std::string_view where, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", where, error.what());
  }
}

/// A user's text as it may appear in a message: quoted, escaped and cut short.
inline std::string quote(std::string_view text) {
  constexpr size_t kLongest = 80;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace tilejit
