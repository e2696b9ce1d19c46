#pragma once

#include <gmock/gmock.h>

#include "tilejit/error.hpp"

namespace tilejit {

/// Matches a function that throws an `Error` with this code and every one of these parts in its
/// message.
template <class... Parts>
auto fails_with(ErrorCode code, const Parts&... parts) {
  return testing::Throws<Error>(testing::AllOf(
      testing::Property(&Error::code, code),
      testing::Property(&Error::what, testing::AllOf(testing::HasSubstr(parts)...))));
}

template <class... Parts>
auto is_refused(const Parts&... parts) {
  return fails_with(ErrorCode::invalid_argument, parts...);
}

}  // namespace tilejit
