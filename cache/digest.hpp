#pragma once

#include <string>
#include <string_view>

namespace tilejit::cache {

/// SHA-256, in lower-case hexadecimal.
std::string digest(std::string_view bytes);

}  // namespace tilejit::cache
