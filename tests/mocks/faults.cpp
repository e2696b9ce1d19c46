// Preloaded, this makes the machine misbehave as $MOCK_FAULT says: "rename" fails, "read-back"
// loses a renamed file's bytes, "flock" has no locks, and a library's name hides that library.

#include <dlfcn.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "runtime/environment.hpp"

namespace {

std::string fault() { return tilejit::environment("MOCK_FAULT"); }

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int fail_with(int error) {
  errno = error;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int rename(const char* from, const char* to) noexcept {
  if (fault() == "rename") return fail_with(ESTALE);
  if (fault() == "read-back" && truncate(from, 0) != 0) return -1;
  return real<int(const char*, const char*)>("rename")(from, to);
}

int flock(int file, int operation) noexcept {
  return fault() == "flock" ? fail_with(ENOLCK) : real<int(int, int)>("flock")(file, operation);
}

void* dlopen(const char* name, int flags) noexcept {
  const bool is_hidden = name != nullptr && fault().starts_with("lib") &&
                         std::strstr(name, fault().c_str()) != nullptr;
  return real<void*(const char*, int)>("dlopen")(is_hidden ? "hidden-library.so" : name, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
