#pragma once

#include <nvrtc.h>

#include <string>
#include <vector>

#include "codegen/base/op.hpp"
#include "codegen/base/target.hpp"
#include "runtime/shared_library.hpp"

namespace tilejit {

struct Compiled {
  std::string cubin;
  std::string log;  ///< Warnings, and what ptxas says of registers, spills and serialised wgmma.
};

/// The run-time compiler. It needs no driver, and compiles on separate threads run in parallel.
class Nvrtc {
 public:
  /// Opens NVRTC on first use. Throws `unavailable` with what was tried and what to install.
  static const Nvrtc& get();

  const std::string& path() const { return path_; }

  /// As 1000 × major + 10 × minor.
  int version() const { return version_; }

  /// Tells patch releases apart, which the version does not.
  const std::string& build_id() const { return build_id_; }

  std::vector<std::string> options(const Target& target) const;

  /// Refuses an architecture that it cannot build for, and names the version that can.
  void check_target(const Target& target) const;

  Compiled compile(const KernelSource& source, const Target& target) const;

 private:
  explicit Nvrtc(SharedLibrary library);

  SharedLibrary library_;
  int version_;
  std::string path_;
  std::string build_id_;
};

/// ptxas's notes in a compile's log that the kernel will be slow, such as C7515 for serialised
/// wgmma.
std::vector<std::string> slowness_in(std::string_view log);

/// The number of registers per thread, read from a compile's log.
int registers_in(std::string_view log);

}  // namespace tilejit
