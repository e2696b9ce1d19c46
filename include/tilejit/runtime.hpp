#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tilejit/attention.hpp"
#include "tilejit/copy.hpp"
#include "tilejit/export.h"
#include "tilejit/fill.hpp"
#include "tilejit/gemm.hpp"
#include "tilejit/launch.hpp"
#include "tilejit/manifest.hpp"
#include "tilejit/moe.hpp"
#include "tilejit/norm.hpp"
#include "tilejit/pack.hpp"
#include "tilejit/problem.hpp"
#include "tilejit/quantize.hpp"
#include "tilejit/rope.hpp"
#include "tilejit/route.hpp"
#include "tilejit/scan.hpp"
#include "tilejit/sort.hpp"

namespace tilejit {

class Dispatcher;

enum class LogLevel { debug, info, warning };

/// What a call does when its kernel is not in the cache.
enum class OnMiss { compile, fail };

struct RuntimeOptions {
  /// Where cubins are kept. Default: `$TILEJIT_CACHE_DIR`, else `$XDG_CACHE_HOME/tilejit`, else
  /// `~/.cache/tilejit`.
  std::filesystem::path cache_dir{};

  /// The GPU that `warm`, `emit` and `explain` work for, such as "h100" or "sm_80". Default: the
  /// GPU present, else "h100". Launches are always made for the GPU that they run on.
  std::string target{};

  /// Receives log messages, one at a time. Without it the runtime is silent.
  std::function<void(LogLevel, std::string_view)> log{};

  /// Caches that are read, in order, after `cache_dir`, and never written. Default:
  /// `$TILEJIT_CACHE_LAYERS`, separated by colons.
  std::vector<std::filesystem::path> cache_layers{};

  /// Past this size, the least recently used kernels leave `cache_dir`. Default:
  /// `$TILEJIT_CACHE_MAX_SIZE`, else 4 GiB.
  std::optional<int64_t> max_cache_bytes = std::nullopt;

  /// Default: `$TILEJIT_ON_MISS`, else `compile`. `warm` and `explain` compile even if it is
  /// `fail`.
  std::optional<OnMiss> on_miss = std::nullopt;

  /// A manifest to which each problem that is called is added. Default: `$TILEJIT_RECORD`.
  std::filesystem::path record{};
};

/// What a runtime has done since it was made.
struct Counters {
  int64_t compiles = 0;  ///< Kernels compiled.
  int64_t hits = 0;      ///< Kernels read from the cache.
  int64_t loads = 0;     ///< Kernels handed to the driver.
  double compile_seconds = 0;
};

struct WarmReport {
  int64_t kernels = 0;
  int64_t compiled = 0;
  int64_t cached = 0;
  double seconds = 0;
  std::vector<std::string> failures{};  ///< One message for each problem that was not warmed.
};

struct PreloadReport {
  /// The problems with a kernel that was not in the cache. Unless compiling is off, it has now been
  /// compiled.
  std::vector<Problem> missing{};
  std::vector<std::string> failures{};
};

struct TuneOptions {
  /// Once this much time has passed, nothing more is started.
  double seconds = std::numeric_limits<double>::infinity();

  int candidates = 8;             ///< How many to time for each bucket, including the default.
  bool constant_weights = false;  ///< As the calls will be made; see `LaunchOptions`.
};

/// The counts are of buckets of sizes.
struct TuneReport {
  int64_t timed = 0;
  int64_t improved = 0;   ///< Of those timed.
  int64_t known = 0;      ///< Skipped because they already had a record.
  int64_t remaining = 0;  ///< For another run to time.
  double seconds = 0;
  std::vector<std::string> failures{};
};

/// Receives the number of kernels or buckets that are done, and the total. It may be called from
/// any thread, but never from two at once.
using Progress = std::function<void(int64_t done, int64_t total)>;

/// One problem's kernels. Plans are cheap to copy, safe to share between threads, and may outlive
/// their runtime.
template <class Args>
class TILEJIT_API Plan {
 public:
  /// Compiles, or reads from the cache, every kernel that these sizes (a GEMM's M) can need, and
  /// loads them into the current context.
  void prepare(Range sizes) const;

  /// The same for the sizes that a `Problem` states, or for every size if the plan is of a struct.
  void prepare() const { prepare(sizes_); }

  /// The bytes of workspace for a call whose operands have these shapes, dtypes, strides and
  /// alignment, or fewer rows. It needs no GPU, and the tensors need not point to memory.
  int64_t workspace_bytes(const Args& args) const;

  /// Queues the work on `stream`. For a prepared size this never compiles, loads or waits, and
  /// allocates only a workspace that it needs and is not given; for any other it first gets the one
  /// kernel that it needs.
  void run(const Args& args, Stream stream = nullptr, const LaunchOptions& options = {}) const;

 private:
  friend class Runtime;
  friend struct PlanAccess;
  Plan(std::shared_ptr<Dispatcher> dispatcher, Range sizes)
      : dispatcher_(std::move(dispatcher)), sizes_(sizes) {}

  std::shared_ptr<Dispatcher> dispatcher_;
  Range sizes_;
};

/// The entry point. Make one and share it: every method is thread-safe, and copies refer to the
/// same runtime. It touches CUDA only once a call needs a GPU.
class TILEJIT_API Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options = {});

  /// The plan of an op's own struct, such as `Gemm` or `Custom`, or of a `Problem`, whose calls
  /// pass their operands by name.
  template <class Typed = Gemm>
  Plan<typename Typed::Args> plan(const Typed& problem) const;

  // One-shot calls, which take the problem from the tensors.
  void gemm(const GemmArgs& args, Stream stream = nullptr, const LaunchOptions& options = {}) const;
  void copy(const Tensor& src, const Tensor& dst, Stream stream = nullptr,
            const LaunchOptions& options = {}) const;
  void fill(const Tensor& out, const Pattern& pattern, Stream stream = nullptr,
            const LaunchOptions& options = {}) const;

  // Short for `plan(problem).run(...)`.
  void scan(const Scan& problem, const ScanArgs& args, Stream stream = nullptr,
            const LaunchOptions& options = {}) const;
  void sort(const Sort& problem, const SortArgs& args, Stream stream = nullptr,
            const LaunchOptions& options = {}) const;
  void quantize(const Quantize& problem, const QuantizeArgs& args, Stream stream = nullptr,
                const LaunchOptions& options = {}) const;
  void moe(const Moe& problem, const MoeArgs& args, Stream stream = nullptr,
           const LaunchOptions& options = {}) const;

  /// Puts every kernel that the problems can need into the cache, in parallel. Needs no GPU. A bad
  /// problem is reported, and the rest go on.
  WarmReport warm(const Manifest& manifest, const Progress& progress = {}) const;

  /// Loads those kernels into the current context, as `Plan::prepare` does for one problem.
  PreloadReport preload(const Manifest& manifest) const;

  /// Times the best candidates for each problem in the current context, and keeps a record with the
  /// cache. A runtime reads a problem's records when it first uses that problem.
  TuneReport tune(const Manifest& manifest, const TuneOptions& options = {},
                  const Progress& progress = {}) const;

  /// Why the target cannot do a problem, or nothing if it can. It compiles nothing.
  std::optional<std::string> why_unsupported(const Problem& problem) const;

  /// The complete CUDA source of the kernel chosen for a problem of one size.
  std::string emit(const Problem& problem) const;

  /// A JSON object that describes that kernel and why it was chosen. Its keys may change.
  std::string explain(const Problem& problem) const;

  /// A JSON object that describes the driver, GPUs, NVRTC and cache found. Its keys may change.
  std::string info() const;

  Counters counters() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tilejit
