#include "codegen/base/printable.hpp"

#include <fmt/format.h>
#include <llvm/Support/ConvertUTF.h>

namespace tilejit {

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  const auto* next = reinterpret_cast<const llvm::UTF8*>(text.data());
  const auto* const end = next + text.size();
  while (next != end) {
    const llvm::UTF8* const start = next;
    llvm::UTF32 code = 0;
    if (llvm::convertUTF8Sequence(&next, end, &code, llvm::strictConversion) !=
        llvm::conversionOK) {
      result += fmt::format("\\x{:02x}", *start);
      next = start + 1;
    } else if ((code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7f && code < 0xa0)) {
      result += fmt::format("\\u{:04x}", code);
    } else {
      result.append(reinterpret_cast<const char*>(start), next - start);
    }
  }
  return result;
}

}  // namespace tilejit
