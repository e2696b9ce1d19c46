#pragma once

#include <string>
#include <string_view>

namespace tilejit {

/// Makes text safe for a terminal. A control character (C0, DEL or C1) other than a newline or a
/// tab is written as JSON would write it, such as `\u001b`, and a byte that is not UTF-8 as `\xff`.
/// Applying it twice changes nothing more.
std::string printable(std::string_view text);

}  // namespace tilejit
