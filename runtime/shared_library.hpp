#pragma once

#include <dlfcn.h>

#include <string>

#include "codegen/base/refuse.hpp"

namespace tilejit {

/// A library opened at run time and never closed. Its symbols stay out of the global namespace.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& name, int flags = 0)
      : name_(name), handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | flags)) {
    const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread.
    if (handle_ == nullptr && reason != nullptr) failure_ = reason;
  }

  explicit operator bool() const { return handle_ != nullptr; }

  /// Why it could not be opened.
  const std::string& failure() const { return failure_; }

  template <class Pointer>
  Pointer function(const char* symbol) const {
    void* address = dlsym(handle_, symbol);
    if (address == nullptr) {
      fail(ErrorCode::unavailable, "{} has no {}, so it is too old or the wrong library", name_,
           symbol);
    }
    return reinterpret_cast<Pointer>(address);
  }

 private:
  std::string name_;
  void* handle_;
  std::string failure_;
};

}  // namespace tilejit
