#include "runtime/open_nvrtc.hpp"

#include <nvrtc.h>

#include <optional>
#include <vector>

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime/driver.hpp"
#include "runtime/environment.hpp"
#include "runtime/exit_guard.hpp"

namespace tilejit {
namespace {

constexpr int kOldestNvrtc = 12040;

/// The loader's own search comes first. It gives a library of the same name that is already open,
/// however old, so the folders of its path are also tried one by one.
std::vector<std::string> nvrtc_folders() {
  std::vector<std::string> folders = {""};
  const std::string search_path = environment("LD_LIBRARY_PATH");
  for (const llvm::StringRef folder : llvm::split(search_path, ':')) {
    if (!folder.empty()) folders.push_back(folder.str() + "/");
  }
  if (const std::string home = environment("CUDA_HOME"); !home.empty())
    folders.push_back(home + "/lib64/");
  folders.emplace_back("/usr/local/cuda/lib64/");
  return folders;
}

class NvrtcSearch {
 public:
  std::optional<SharedLibrary> find(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (auto open = attempt(name, RTLD_NOLOAD)) return open;
    }
    for (const std::string& folder : nvrtc_folders()) {
      for (const char* name : names) {
        if (auto library = attempt(folder + name, 0)) return library;
      }
    }
    return std::nullopt;
  }

  const std::vector<std::string>& tried() const { return tried_; }

 private:
  std::optional<SharedLibrary> attempt(std::string path, int flags) {
    SharedLibrary library(path, flags);
    if (library) {
      const int version = version_of_nvrtc(library);
      if (version >= kOldestNvrtc) return library;
      path += fmt::format(", which is NVRTC {}", cuda_version_text(version));
    }
    if (flags == 0 && !llvm::is_contained(tried_, path)) tried_.push_back(path);
    return std::nullopt;
  }

  std::vector<std::string> tried_;
};

SharedLibrary open_named_nvrtc(const std::string& path) {
  SharedLibrary library(path);
  if (!library) {
    fail(ErrorCode::unavailable,
         "TILEJIT_NVRTC cannot be opened ({}); set it to a libnvrtc.so of CUDA {} or newer",
         library.failure(), cuda_version_text(kOldestNvrtc));
  }
  if (const int version = version_of_nvrtc(library); version < kOldestNvrtc) {
    fail(ErrorCode::unavailable, "{} is NVRTC {}; install {} or newer", path,
         cuda_version_text(version), cuda_version_text(kOldestNvrtc));
  }
  return library;
}

}  // namespace

int version_of_nvrtc(const SharedLibrary& library) {
  int major = 0;
  int minor = 0;
  library.function<decltype(&nvrtcVersion)>("nvrtcVersion")(&major, &minor);
  return 1000 * major + 10 * minor;
}

SharedLibrary open_nvrtc() {
  const ExitGuard guard;
  if (const std::string path = environment("TILEJIT_NVRTC"); !path.empty())
    return open_named_nvrtc(path);
  NvrtcSearch search;
  // A CUDA 12 driver cannot load what a newer NVRTC builds, so NVRTC 12 is tried first.
  if (installed_driver_version() / 1000 == 12) {
    if (auto library = search.find({"libnvrtc.so.12"})) return *library;
  }
  if (auto library = search.find({"libnvrtc.so.13", "libnvrtc.so.12"})) return *library;
  fail(ErrorCode::unavailable,
       "NVRTC was not found (tried {}); install the CUDA toolkit, {} or newer, or set "
       "TILEJIT_NVRTC to the path of its libnvrtc.so",
       fmt::join(search.tried(), "; "), cuda_version_text(kOldestNvrtc));
}

}  // namespace tilejit
