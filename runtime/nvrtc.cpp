#include "runtime/nvrtc.hpp"

#include <elf.h>
#include <link.h>

#include <algorithm>
#include <clocale>
#include <filesystem>
#include <mutex>
#include <optional>

#include <fmt/ranges.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>

#include "codegen/base/arithmetic.hpp"
#include "runtime/driver.hpp"
#include "runtime/exit_guard.hpp"
#include "runtime/open_nvrtc.hpp"

/// The NVRTC function of this name, with its own type.
#define TILEJIT_NVRTC(name) library_.function<decltype(&(name))>(#name)

namespace tilejit {
namespace {

/// The first NVRTC that builds for each architecture which the oldest that we take does not.
constexpr std::array<std::pair<int, int>, 7> kFirstNvrtcFor = {{{88, 13000},
                                                                {100, 12080},
                                                                {101, 12080},
                                                                {103, 12090},
                                                                {110, 13000},
                                                                {120, 12080},
                                                                {121, 12090}}};

constexpr int kFirstToLeaveLocale = 12080;

/// Older versions of NVRTC set the whole process's locale to "C" when they compile. This puts the
/// host's back once no compile is running, since doing so sooner could change how one reads
/// numbers.
class LocaleKeeper {
 public:
  // NOLINTBEGIN(concurrency-mt-unsafe): NVRTC makes the same call, so this adds no new race.
  LocaleKeeper() {
    const std::scoped_lock lock(state().mutex);
    if (state().compiles++ == 0) state().locale = std::setlocale(LC_ALL, nullptr);
  }

  ~LocaleKeeper() {
    const std::scoped_lock lock(state().mutex);
    if (--state().compiles == 0 && state().locale != std::setlocale(LC_ALL, nullptr))
      static_cast<void>(std::setlocale(LC_ALL, state().locale.c_str()));
  }
  // NOLINTEND(concurrency-mt-unsafe)

  LocaleKeeper(const LocaleKeeper&) = delete;
  LocaleKeeper& operator=(const LocaleKeeper&) = delete;

 private:
  struct State {
    std::mutex mutex;
    int compiles = 0;
    std::string locale;
  };

  static State& state() {
    static State& only = *new State;
    return only;
  }
};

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

Nvrtc::Nvrtc(SharedLibrary library)
    : library_(std::move(library)), version_(version_of_nvrtc(library_)) {
  Dl_info mapping;
  dladdr(library_.function<void*>("nvrtcVersion"), &mapping);
  path_ = mapping.dli_fname;
  build_id_ = build_id_at(static_cast<const char*>(mapping.dli_fbase));
  // NVRTC opens its builtins library by name alone, which fails unless that library is on the
  // search path or already open. So it is opened here, from NVRTC's own folder.
  const SharedLibrary builtins(std::filesystem::path(path_).replace_filename(
      "libnvrtc-builtins.so." + cuda_version_text(version_)));
}

std::vector<std::string> Nvrtc::options(const Target& target) const {
  const Target runs_on = {target.stand_in_sm != 0 ? target.stand_in_sm : target.sm};
  std::vector<std::string> options = {"-arch=" + runs_on.architecture(),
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

void Nvrtc::check_target(const Target& target) const {
  int count = 0;
  TILEJIT_NVRTC(nvrtcGetNumSupportedArchs)(&count);
  std::vector<int> supported(count);
  TILEJIT_NVRTC(nvrtcGetSupportedArchs)(supported.data());
  if (std::ranges::count(supported, target.sm) > 0) return;
  const auto* first = std::ranges::find(kFirstNvrtcFor, target.sm, &std::pair<int, int>::first);
  refuse("NVRTC {} cannot compile for {}; {}", cuda_version_text(version_), target.architecture(),
         first != kFirstNvrtcFor.end() && first->second > version_
             ? fmt::format("that needs NVRTC {} or newer", cuda_version_text(first->second))
             : fmt::format("it knows sm_{}", fmt::join(supported, ", sm_")));
}

Compiled Nvrtc::compile(const KernelSource& source, const Target& target) const {
  const ExitGuard guard;
  check_target(target);
  std::optional<LocaleKeeper> keeper;
  if (version_ < kFirstToLeaveLocale) keeper.emplace();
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
  // No option can change this macro, by which templates choose their instructions.
  const std::string text =
      target.stand_in_sm == 0
          ? source.text
          : fmt::format("#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ {}0\n#line 1\n{}", target.sm,
                        source.text);
  nvrtcProgram program = nullptr;
  check(TILEJIT_NVRTC(nvrtcCreateProgram)(&program, text.c_str(), "source.cu",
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

std::vector<std::string> slowness_in(std::string_view log) {
  std::vector<std::string> notes;
  for (const llvm::StringRef line : llvm::split({log.data(), log.size()}, '\n')) {
    if (line.contains("Performance Loss")) notes.push_back(line.split(':').second.trim().str());
  }
  return notes;
}

int registers_in(std::string_view log) {
  int registers = 0;
  llvm::StringRef(log.data(), log.size()).split("Used ").second.consumeInteger(10, registers);
  return registers;
}

}  // namespace tilejit
