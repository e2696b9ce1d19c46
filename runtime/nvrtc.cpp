#include "runtime/nvrtc.hpp"

#include <elf.h>
#include <link.h>

#include <filesystem>
#include <optional>

#include <fmt/ranges.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>

#include "codegen/base/arithmetic.hpp"
#include "runtime/driver.hpp"
#include "runtime/environment.hpp"

/// The NVRTC function of this name, with its own type.
#define TILEJIT_NVRTC(name) library_.function<decltype(&(name))>(#name)

namespace tilejit {
namespace {

constexpr int kOldestNvrtc = 12040;

SharedLibrary open_nvrtc() {
  if (const std::string path = environment("TILEJIT_NVRTC"); !path.empty()) {
    SharedLibrary library(path);
    if (library) return library;
    fail(ErrorCode::unavailable,
         "TILEJIT_NVRTC cannot be opened ({}); set it to a libnvrtc.so of CUDA {} or newer",
         library.failure(), cuda_version_text(kOldestNvrtc));
  }
  std::vector<std::string> folders = {"", "/usr/local/cuda/lib64/"};
  if (const std::string home = environment("CUDA_HOME"); !home.empty()) {
    folders.insert(folders.begin() + 1, home + "/lib64/");
  }
  std::vector<std::string> tried;
  const auto find = [&](std::initializer_list<const char*> names) -> std::optional<SharedLibrary> {
    for (const char* name : names) {
      if (SharedLibrary open(name, RTLD_NOLOAD); open) return open;
    }
    for (const std::string& folder : folders) {
      for (const char* name : names) {
        if (SharedLibrary library(tried.emplace_back(folder + name)); library) return library;
      }
    }
    return std::nullopt;
  };
  // A CUDA 12 driver cannot load what a newer NVRTC builds, so NVRTC 12 is tried first.
  if (installed_driver_version() / 1000 == 12) {
    if (auto library = find({"libnvrtc.so.12"})) return *library;
    tried.clear();
  }
  if (auto library = find({"libnvrtc.so.13", "libnvrtc.so.12"})) return *library;
  fail(ErrorCode::unavailable,
       "NVRTC was not found (tried {}); install the CUDA toolkit, {} or newer, or set "
       "TILEJIT_NVRTC to the path of its libnvrtc.so",
       fmt::join(tried, ", "), cuda_version_text(kOldestNvrtc));
}

/// The GNU build id of the library that is mapped at `base`.
std::string build_id_at(const char* base) {
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(base);
  const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(base + header->e_phoff);
  for (const ElfW(Phdr) & segment : std::span(segments, header->e_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    for (size_t offset = 0; offset < segment.p_memsz;) {
      const char* start = base + segment.p_vaddr + offset;
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(start);
      const size_t content = round_up(sizeof(*note) + note->n_namesz, 4);
      if (note->n_type == NT_GNU_BUILD_ID) {
        return llvm::toHex(llvm::StringRef(start + content, note->n_descsz), /*LowerCase=*/true);
      }
      offset += round_up(content + note->n_descsz, 4);
    }
  }
  return "";
}

/// Catches, with no GPU, what the driver would refuse at a load or a launch.
void check_entry(llvm::StringRef log, const KernelSource& source, const Target& target) {
  const llvm::StringRef report = log.split("entry function '" + source.name + "'").second;
  if (report.empty()) {
    fail(ErrorCode::compile_failed, R"(the source defines no extern "C" __global__ function {})",
         source.name);
  }
  const llvm::StringRef usage = report.split("Used ").second.split('\n').first;
  int static_bytes = 0;
  if (usage.contains(" bytes smem")) {
    usage.split(" bytes smem").first.rsplit(' ').second.getAsInteger(10, static_bytes);
  }
  if (static_bytes + source.max_shared_bytes > target.shared_bytes()) {
    refuse("{} needs {} bytes of static and {} of dynamic shared memory, but {} has {} for a block",
           source.name, static_bytes, source.max_shared_bytes, target.architecture(),
           target.shared_bytes());
  }
}

}  // namespace

const Nvrtc& Nvrtc::get() {
  // Never destroyed, since a static Runtime may be used while the process exits.
  static const Nvrtc& nvrtc = *new Nvrtc(open_nvrtc());
  return nvrtc;
}

Nvrtc::Nvrtc(SharedLibrary library) : library_(std::move(library)) {
  const auto get_version = TILEJIT_NVRTC(nvrtcVersion);
  int major = 0;
  int minor = 0;
  get_version(&major, &minor);
  version_ = 1000 * major + 10 * minor;

  Dl_info mapping;
  dladdr(reinterpret_cast<void*>(get_version), &mapping);
  path_ = mapping.dli_fname;
  build_id_ = build_id_at(static_cast<const char*>(mapping.dli_fbase));
  if (version_ < kOldestNvrtc) {
    fail(ErrorCode::unavailable, "{} is NVRTC {}; install {} or newer", path_,
         cuda_version_text(version_), cuda_version_text(kOldestNvrtc));
  }
  // NVRTC opens its builtins library by name alone, which fails unless that library is on the
  // search path or already open. So it is opened here, from NVRTC's own folder.
  const SharedLibrary builtins(std::filesystem::path(path_).replace_filename(
      "libnvrtc-builtins.so." + cuda_version_text(version_)));
}

std::vector<std::string> Nvrtc::options(const Target& target) const {
  std::vector<std::string> options = {"-arch=" + target.architecture(),
                                      "-std=c++20",
                                      "--minimal",
                                      "--device-int128",
                                      "--no-source-include",
                                      "--modify-stack-limit=false",
                                      "--ptxas-options=-v"};
  // NVRTC's own cache, added in 12.9, initialises the driver, after which a forked child cannot use
  // CUDA.
  if (version_ >= 12090) options.emplace_back("--no-cache");
  return options;
}

Compiled Nvrtc::compile(const KernelSource& source, const Target& target) const {
  Compiled compiled;
  const auto check = [&](nvrtcResult result) {
    if (result == NVRTC_SUCCESS) return;
    fail(ErrorCode::compile_failed, "NVRTC {} cannot compile {} for {}: {}\n{}",
         cuda_version_text(version_), source.name, target.architecture(),
         TILEJIT_NVRTC(nvrtcGetErrorString)(result), compiled.log);
  };
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : source.headers) {
    names.push_back(header.name.c_str());
    texts.push_back(header.text.c_str());
  }
  nvrtcProgram program = nullptr;
  check(TILEJIT_NVRTC(nvrtcCreateProgram)(&program, source.text.c_str(), "source.cu",
                                          static_cast<int>(texts.size()), texts.data(),
                                          names.data()));
  const auto destroy = TILEJIT_NVRTC(nvrtcDestroyProgram);
  const auto cleanup = llvm::make_scope_exit([&] { destroy(&program); });
  const auto fetch = [&](auto get_size, auto get_bytes) {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get_bytes(program, bytes.data()));
    return bytes;
  };

  const std::vector<std::string> words = options(target);
  llvm::SmallVector<const char*, 8> arguments;
  for (const std::string& word : words) arguments.push_back(word.c_str());
  const nvrtcResult result = TILEJIT_NVRTC(nvrtcCompileProgram)(
      program, static_cast<int>(arguments.size()), arguments.data());
  compiled.log = fetch(TILEJIT_NVRTC(nvrtcGetProgramLogSize), TILEJIT_NVRTC(nvrtcGetProgramLog));
  std::erase(compiled.log, '\0');
  check(result);
  check_entry(compiled.log, source, target);
  compiled.cubin = fetch(TILEJIT_NVRTC(nvrtcGetCUBINSize), TILEJIT_NVRTC(nvrtcGetCUBIN));
  return compiled;
}

int registers_in(std::string_view log) {
  int registers = 0;
  llvm::StringRef(log.data(), log.size()).split("Used ").second.consumeInteger(10, registers);
  return registers;
}

}  // namespace tilejit
