#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "cache/store.hpp"
#include "codegen/op.hpp"
#include "runtime/driver.hpp"
#include "runtime/log.hpp"
#include "runtime/once_map.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {

struct Binary {
  std::string id;  ///< The hash of the source and the architecture.
  std::string name;
  std::string cubin;
  int nvrtc_version = 0;
  int registers = 0;
  int max_shared_bytes = 0;
};

/// Takes sources to cubins, and cubins to kernels, each at most once. It knows no op.
class Engine {
 public:
  explicit Engine(const RuntimeOptions& options);

  struct Fetched {
    const Binary* binary;  ///< Lives as long as the engine.
    bool was_compiled;     ///< By this very call.
  };

  /// From memory, else from the cache folder, else from NVRTC.
  Fetched fetch(const KernelSource& source, const Target& target);

  /// The same without compiling: null if the kernel is in neither.
  const Binary* find(const KernelSource& source, const Target& target);

  /// Whether a call that misses may compile.
  bool may_compile() const;

  /// A handle that serves every context of the device, loaded into the current one.
  CUkernel load(const Binary& binary, CUdevice device);

  /// Nothing if there is no folder to keep cubins in.
  const std::optional<cache::Store>& store() const { return store_; }

  const Log& log() const { return log_; }

  Counters counters() const;

 private:
  cache::Entry compile(const KernelSource& source, const Target& target);
  void keep(const cache::Key& key, const cache::Entry& entry, const KernelSource& source);

  Log log_;
  OnMiss on_miss_;
  std::optional<cache::Store> store_;
  OnceMap<std::string, Binary> binaries_;
  OnceMap<std::pair<std::string, CUdevice>, CUkernel> kernels_;
  std::atomic<bool> has_warned_ = false;
  std::atomic<int64_t> compiles_ = 0;
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> loads_ = 0;
  std::atomic<double> compile_seconds_ = 0;
};

}  // namespace tilejit
