#pragma once

#include <stdexcept>
#include <string>

#include "tilejit/export.h"

namespace tilejit {

enum class ErrorCode {
  invalid_argument = 1,  ///< The input breaks a rule. Nothing was launched.
  unavailable,           ///< The driver, a GPU or NVRTC is missing or too old.
  compile_failed,        ///< NVRTC refused a source. The message holds its log.
  driver_failed,         ///< A CUDA driver call failed.
  not_cached,            ///< Compiling is off. The message holds the manifest entry to add.
};

/// The one exception type that tilejit throws.
class TILEJIT_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tilejit
