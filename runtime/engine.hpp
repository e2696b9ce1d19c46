#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cache/prune.hpp"
#include "cache/store.hpp"
#include "codegen/base/json.hpp"
#include "codegen/base/op.hpp"
#include "runtime/cache_settings.hpp"
#include "runtime/cubin.hpp"
#include "runtime/driver.hpp"
#include "runtime/log.hpp"
#include "runtime/once_map.hpp"
#include "runtime/tune/records.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {

struct Binary {
  std::string id;  ///< Tells it from every other kernel.
  std::string name;
  std::string cubin;
  int nvrtc_version = 0;
  int registers = 0;
  int max_shared_bytes = 0;
};

/// Compiles sources to cubins and loads cubins as kernels, each at most once. It knows nothing
/// about ops.
class Engine {
 public:
  /// `patience` is how long to wait for another process that is compiling the same kernel.
  explicit Engine(const RuntimeOptions& options,
                  std::chrono::milliseconds patience = std::chrono::seconds(20));

  struct Fetched {
    const Binary* binary;  ///< Lives as long as the engine.
    bool was_compiled;     ///< Whether this call compiled it.
  };

  /// Gets the kernel from memory, else from the cache or its layers, else by compiling it. It
  /// compiles even if `on_miss` is `fail`.
  Fetched fetch(const KernelSource& source, const Target& target);

  /// Like `fetch`, but returns null instead of compiling. If compiling is off or NVRTC is absent,
  /// both functions take the cache entry from the newest NVRTC whose output the driver can load.
  const Binary* find(const KernelSource& source, const Target& target);

  /// Whether the kernel is in the cache on disk, where another process would find it.
  bool is_on_disk(const KernelSource& source, const Target& target);

  /// Refuses a kernel that is not in the cache, if the NVRTC at hand cannot build for the target.
  void check_obtainable(const KernelSource& source, const Target& target);

  /// Whether a call that misses may compile.
  bool may_compile() const;

  /// Says that a core has taken the place of this kernel, unless that has been said of another.
  void warn_of_core(const KernelSource& missing);

  /// Loads the kernel into the current context. The handle is valid in every context of the device.
  CUkernel load(const Binary& binary, CUdevice device);

  /// The folders, the size limit and the miss policy.
  Json describe_cache() const;

  const Log& log() const { return log_; }

  TuningRecords tuning() const { return {settings_, log_}; }

  Counters counters() const;

 private:
  const Binary* look_up(const std::string& input, const KernelSource& source, const Target& target);
  std::optional<Cubin> read(const std::string& input, std::string_view kernel,
                            const Target& target);
  std::optional<Cubin> read_exact(const cache::Key& key, std::string_view kernel) const;
  std::optional<Cubin> read_newest_loadable(const std::string& input, std::string_view kernel);
  void note_use(const cache::Store& from, const cache::Key& key) const;
  const Binary* remember(const std::string& input, const KernelSource& source, Cubin cubin,
                         bool is_hit);
  Cubin compile(const KernelSource& source, const Target& target);
  void keep(const cache::Key& key, const cache::Entry& entry, const KernelSource& source);
  void hold_to_limit(int64_t kernel_bytes);
  void warn_once(std::atomic<bool>& has_warned, const std::string& message) const;

  Log log_;
  CacheSettings settings_;
  std::chrono::milliseconds patience_;
  std::optional<cache::Store> store_;  ///< The folder that is written, if there is one.
  std::optional<cache::Quota> quota_;
  std::vector<cache::Store> sources_;  ///< That folder, then the layers.

  std::mutex mutex_;  ///< Guards `binaries_`, so that `find` never waits for a compile.
  std::map<std::string, Binary> binaries_;
  OnceMap<std::string, const Binary*> fetches_;
  OnceMap<std::pair<std::string, CUdevice>, CUkernel> kernels_;

  std::atomic<bool> has_warned_of_writes_ = false;
  std::atomic<bool> has_warned_of_limit_ = false;
  std::atomic<bool> has_warned_of_driver_ = false;
  std::atomic<bool> has_warned_of_core_ = false;
  std::atomic<int64_t> compiles_ = 0;
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> loads_ = 0;
  std::atomic<double> compile_seconds_ = 0;
};

}  // namespace tilejit
