#include "cache/digest.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>

namespace tilejit::cache {

std::string digest(std::string_view bytes) {
  const auto hash = llvm::SHA256::hash(llvm::arrayRefFromStringRef({bytes.data(), bytes.size()}));
  return llvm::toHex(hash, /*LowerCase=*/true);
}

}  // namespace tilejit::cache
