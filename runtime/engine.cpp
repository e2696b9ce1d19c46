#include "runtime/engine.hpp"

#include <nlohmann/json.hpp>

#include "runtime/nvrtc.hpp"
#include "runtime/resident_kernel.hpp"
#include "runtime/stopwatch.hpp"

namespace tilejit {
namespace {

Compiler compiler_for(const Target& target) {
  const Nvrtc& nvrtc = Nvrtc::get();
  return {nvrtc.version(), nvrtc.build_id(), nvrtc.options(target)};
}

bool has_nvrtc() {
  try {
    Nvrtc::get();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// One source may define several kernels, and a kernel may be stated with more shared memory or
/// less.
std::string id_of(const std::string& input, const KernelSource& source) {
  return fmt::format("{} {} {}", input, source.name, source.max_shared_bytes);
}

bool can_load(int driver, int nvrtc) { return nvrtc / 1000 <= driver / 1000; }

}  // namespace

Engine::Engine(const RuntimeOptions& options, std::chrono::milliseconds patience)
    : log_(options.log), settings_(cache_settings(options)), patience_(patience) {
  if (!settings_.folder.empty()) {
    store_.emplace(settings_.folder, settings_.is_private);
    quota_.emplace(settings_.folder, settings_.max_bytes);
    sources_.push_back(*store_);
  }
  for (const std::filesystem::path& layer : settings_.layers) {
    sources_.emplace_back(layer);
    if (std::error_code ignored; !is_directory(layer, ignored)) {
      log_.write(LogLevel::warning,
                 fmt::format("the cache layer {:?} is not a folder", layer.string()));
    }
  }
}

Engine::Fetched Engine::fetch(const KernelSource& source, const Target& target) {
  const std::string input = input_key(source, target);
  bool was_compiled = false;
  const Binary* binary = fetches_.get(id_of(input, source), [&] {
    if (const Binary* found = look_up(input, source, target)) return found;

    const Compiler compiler = compiler_for(target);
    const cache::Key key = {input, tool_key(compiler, source.name)};
    std::optional<Cubin> cubin;
    const auto has_arrived = [&] { return (cubin = read_exact(key, source.name)).has_value(); };
    {
      const cache::FileLock lock =
          store_ ? store_->lock(key, patience_, has_arrived) : cache::FileLock();
      if (cubin || has_arrived()) return remember(input, source, std::move(*cubin), true);
      cubin = compile(source, target);
      was_compiled = true;
      keep(key, entry_of(*cubin, compiler), source);
    }
    hold_to_limit(std::ssize(cubin->bytes) + std::ssize(source.text));
    return remember(input, source, std::move(*cubin), false);
  });
  return {binary, was_compiled};
}

const Binary* Engine::find(const KernelSource& source, const Target& target) {
  return look_up(input_key(source, target), source, target);
}

void Engine::check_obtainable(const KernelSource& source, const Target& target) {
  if (!has_nvrtc()) return;
  try {
    Nvrtc::get().check_target(target);
  } catch (const Error&) {
    if (!is_on_disk(source, target)) throw;
  }
}

bool Engine::may_compile() const { return settings_.on_miss == OnMiss::compile; }

void Engine::warn_of_core(const KernelSource& missing) {
  warn_once(
      has_warned_of_core_,
      fmt::format("{} is not in the cache, and compiling is off, so calls that lack their "
                  "best tile take one that was warmed for every size. They give the same bits, "
                  "but may be slower; for full speed, record a manifest and warm that",
                  missing.name));
}

const Binary* Engine::look_up(const std::string& input, const KernelSource& source,
                              const Target& target) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = binaries_.find(id_of(input, source)); known != binaries_.end())
      return &known->second;
  }
  std::optional<Cubin> cubin = read(input, source.name, target);
  return cubin ? remember(input, source, std::move(*cubin), true) : nullptr;
}

bool Engine::is_on_disk(const KernelSource& source, const Target& target) {
  return read(input_key(source, target), source.name, target).has_value();
}

std::optional<Cubin> Engine::read(const std::string& input, std::string_view kernel,
                                  const Target& target) {
  if (!may_compile() || !has_nvrtc()) return read_newest_loadable(input, kernel);
  const Compiler compiler = compiler_for(target);
  if (auto cubin = read_exact({input, tool_key(compiler, kernel)}, kernel)) return cubin;
  return read_exact({input, nameless_tool_key(compiler)}, kernel);
}

std::optional<Cubin> Engine::read_exact(const cache::Key& key, std::string_view kernel) const {
  for (const cache::Store& from : sources_) {
    if (std::optional<Cubin> cubin = read_cubin(from, key); cubin && cubin->kernel == kernel) {
      note_use(from, key);
      return cubin;
    }
  }
  return std::nullopt;
}

std::optional<Cubin> Engine::read_newest_loadable(const std::string& input,
                                                  std::string_view kernel) {
  static const int driver = installed_driver_version();
  std::optional<Cubin> best;
  const cache::Store* best_from = nullptr;
  cache::Key best_key;
  int too_new = 0;
  for (const cache::Store& from : sources_) {
    for (const cache::Key& key : from.keys_of(input)) {
      std::optional<Cubin> cubin = read_cubin(from, key);
      if (!cubin || cubin->kernel != kernel) continue;
      if (driver != 0 && !can_load(driver, cubin->nvrtc_version)) {
        too_new = cubin->nvrtc_version;
      } else if (!best || cubin->nvrtc_version > best->nvrtc_version) {
        best = std::move(cubin);
        best_from = &from;
        best_key = key;
      }
    }
  }
  if (best_from != nullptr) {
    note_use(*best_from, best_key);
  } else if (too_new != 0) {
    warn_once(has_warned_of_driver_,
              fmt::format("the cache holds kernels built by NVRTC {}, which the NVIDIA driver, for "
                          "CUDA {}, cannot load; update the driver, or warm again with an NVRTC {}",
                          cuda_version_text(too_new), cuda_version_text(driver), driver / 1000));
  }
  return best;
}

void Engine::note_use(const cache::Store& from, const cache::Key& key) const {
  if (from.root() == settings_.folder) from.touch(key);
}

const Binary* Engine::remember(const std::string& input, const KernelSource& source, Cubin cubin,
                               bool is_hit) {
  const std::string id = id_of(input, source);
  std::unique_lock lock(mutex_);
  const auto [slot, is_new] =
      binaries_.try_emplace(id, Binary{id, source.name, std::move(cubin.bytes), cubin.nvrtc_version,
                                       cubin.registers, source.max_shared_bytes});
  lock.unlock();
  if (is_new && is_hit) {
    ++hits_;
    log_.write(LogLevel::debug, fmt::format("read {} from the cache", source.name));
  }
  return &slot->second;
}

Cubin Engine::compile(const KernelSource& source, const Target& target) {
  const Nvrtc& nvrtc = Nvrtc::get();
  const Stopwatch stopwatch;
  Compiled compiled = nvrtc.compile(source, target);
  const double seconds = stopwatch.seconds();
  ++compiles_;
  compile_seconds_ += seconds;
  log_.write(LogLevel::info, fmt::format("compiled {} for {} in {:.2f} s", source.name,
                                         target.architecture(), seconds));
  for (const std::string& note : slowness_in(compiled.log)) {
    log_.write(LogLevel::warning,
               fmt::format("NVRTC {} says that {} will be slow: {}",
                           cuda_version_text(nvrtc.version()), source.name, note));
  }
  return {source.name, target.architecture(), nvrtc.version(), registers_in(compiled.log),
          std::move(compiled.cubin)};
}

void Engine::keep(const cache::Key& key, const cache::Entry& entry, const KernelSource& source) {
  std::string trouble = "there is no cache folder, since HOME is not set";
  if (store_) {
    const std::error_code error = store_->write(key, entry, source.text);
    if (!error) return;
    trouble = fmt::format("cannot write to {:?}: {}", store_->root().string(), error.message());
  }
  warn_once(has_warned_of_writes_,
            trouble + "; kernels are kept in memory only. Set TILEJIT_CACHE_DIR to keep them.");
}

void Engine::hold_to_limit(int64_t kernel_bytes) {
  constexpr int64_t kMostHeaderBytes = 1024;
  if (!quota_) return;
  quota_->spend(kernel_bytes + kMostHeaderBytes);
  if (quota_->is_too_small()) {
    warn_once(has_warned_of_limit_,
              fmt::format("kernels in use were pruned from {:?} to keep it within {} bytes; raise "
                          "TILEJIT_CACHE_MAX_SIZE to keep them",
                          settings_.folder.string(), settings_.max_bytes));
  }
}

void Engine::warn_once(std::atomic<bool>& has_warned, const std::string& message) const {
  if (!has_warned.exchange(true)) log_.write(LogLevel::warning, message);
}

CUkernel Engine::load(const Binary& binary, CUdevice device) {
  CUkernel kernel = kernels_.get({binary.id, device}, [&] {
    if (!can_load(driver_version(), binary.nvrtc_version)) {
      fail(
          ErrorCode::unavailable,
          "the NVIDIA driver is for CUDA {}, and cannot load kernels built by NVRTC {}; update the "
          "driver, or set TILEJIT_NVRTC to an NVRTC {}",
          cuda_version_text(driver_version()), cuda_version_text(binary.nvrtc_version),
          driver_version() / 1000);
    }
    CUkernel loaded = resident_kernel(binary.cubin, binary.name, binary.max_shared_bytes, device);
    ++loads_;
    return loaded;
  });
  // Load it into this context now. Otherwise the driver does so at the first launch, which may
  // block.
  CUfunction function = nullptr;
  driver().get_function(&function, kernel);
  return kernel;
}

Json Engine::describe_cache() const {
  Json report =
      store_ ? Json{{"folder", store_->root().string()}} : Json{{"error", kNoCacheFolder}};
  if (!settings_.layers.empty()) report["layers"] = settings_.layers;
  report["max_bytes"] = settings_.max_bytes;
  report["on_miss"] = may_compile() ? "compile" : "fail";
  return report;
}

Counters Engine::counters() const { return {compiles_, hits_, loads_, compile_seconds_}; }

}  // namespace tilejit
