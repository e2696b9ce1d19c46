// An NVRTC of version $MOCK_NVRTC_VERSION, which makes the same few bytes of any source. If
// $MOCK_NVRTC_SIGNAL is set, it raises that signal in the middle of a compile. A compile also waits
// until the pipe $MOCK_NVRTC_GATE, if there is one, is closed. Its log ends in $MOCK_NVRTC_NOTE.

#include <nvrtc.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <string>
#include <string_view>

#include "runtime/environment.hpp"

namespace {

thread_local std::string last_log;
constexpr std::string_view kCubin = "\177ELF and no more";

nvrtcResult give_size(std::string_view bytes, size_t* size) {
  *size = bytes.size();
  return NVRTC_SUCCESS;
}

nvrtcResult give(std::string_view bytes, char* to) {
  bytes.copy(to, bytes.size());
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
nvrtcResult nvrtcVersion(int* major, int* minor) {
  [[maybe_unused]] static const int printed = std::puts("NVRTC opened");
  const int version = std::stoi(tilejit::environment("MOCK_NVRTC_VERSION"));
  *major = version / 1000;
  *minor = version % 1000 / 10;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 2;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  architectures[0] = 80;
  architectures[1] = 90;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram, int, const char* const*) {
  std::ifstream(tilejit::environment("MOCK_NVRTC_GATE")).ignore(1);
  const std::string signal = tilejit::environment("MOCK_NVRTC_SIGNAL");
  return signal.empty() || std::raise(std::stoi(signal)) == 0 ? NVRTC_SUCCESS
                                                              : NVRTC_ERROR_INTERNAL_ERROR;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram*, const char* source, const char*, int,
                               const char* const*, const char* const*) {
  // A generated source starts with its kernel's name.
  const std::string text = source;
  const std::string name =
      text.starts_with("// ") ? text.substr(3, text.find_first_of(":.,") - 3) : "tiny";
  last_log =
      "entry function '" + name + "'\nUsed 8 registers\n" + tilejit::environment("MOCK_NVRTC_NOTE");
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram*) { return NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, size_t* size) { return give_size(last_log, size); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char* log) { return give(last_log, log); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram, size_t* size) { return give_size(kCubin, size); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram, char* cubin) { return give(kCubin, cubin); }
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
