#include "runtime/engine.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "runtime/environment.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/stopwatch.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;

fs::path default_cache_dir() {
  if (fs::path named = environment("TILEJIT_CACHE_DIR"); !named.empty()) return named;
  if (const fs::path xdg = environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "tilejit";
  if (const fs::path home = environment("HOME"); home.is_absolute()) return home / ".cache/tilejit";
  return {};
}

cache::Key key_of(const KernelSource& source, const Target& target) {
  const Nvrtc& nvrtc = Nvrtc::get();
  std::string input = target.architecture() + "\n" + source.text;
  for (const Header& header : source.headers) input += '\0' + header.name + '\0' + header.text;
  return cache::Key::of(input, fmt::format("nvrtc {} {} {}", nvrtc.version(), nvrtc.build_id(),
                                           fmt::join(nvrtc.options(target), " ")));
}

}  // namespace

Engine::Engine(const RuntimeOptions& options)
    : log_(options.log), on_miss_(options.on_miss.value_or(OnMiss::compile)) {
  const fs::path folder = options.cache_dir.empty() ? default_cache_dir() : options.cache_dir;
  // Made absolute now, in case the process changes its working folder.
  std::error_code error;
  if (const fs::path root = fs::absolute(folder, error); !error) store_.emplace(root);
}

Engine::Fetched Engine::fetch(const KernelSource& source, const Target& target) {
  const cache::Key key = key_of(source, target);
  bool was_compiled = false;
  const Binary& binary = binaries_.get(key.input, [&] {
    std::optional<cache::Entry> entry = store_ ? store_->read(key) : std::nullopt;
    if (entry) {
      ++hits_;
      log_.write(LogLevel::debug, fmt::format("read {} from the cache", source.name));
    } else {
      entry = compile(source, target);
      was_compiled = true;
      keep(key, *entry, source);
    }
    const Json note = Json::parse(entry->note);
    return Binary{key.input,        source.name,          std::move(entry->payload),
                  note.at("nvrtc"), note.at("registers"), source.max_shared_bytes};
  });
  return {&binary, was_compiled};
}

const Binary* Engine::find(const KernelSource& source, const Target& target) {
  return store_ && store_->read(key_of(source, target)) ? fetch(source, target).binary : nullptr;
}

bool Engine::may_compile() const { return on_miss_ == OnMiss::compile; }

cache::Entry Engine::compile(const KernelSource& source, const Target& target) {
  const Nvrtc& nvrtc = Nvrtc::get();
  const Stopwatch stopwatch;
  Compiled compiled = nvrtc.compile(source, target);
  const double seconds = stopwatch.seconds();
  ++compiles_;
  compile_seconds_ += seconds;
  log_.write(LogLevel::info, fmt::format("compiled {} for {} in {:.2f} s", source.name,
                                         target.architecture(), seconds));
  const Json note = {{"kernel", source.name},
                     {"architecture", target.architecture()},
                     {"nvrtc", nvrtc.version()},
                     {"nvrtc_build", nvrtc.build_id()},
                     {"options", nvrtc.options(target)},
                     {"registers", registers_in(compiled.log)}};
  return {to_text(note), std::move(compiled.cubin)};
}

void Engine::keep(const cache::Key& key, const cache::Entry& entry, const KernelSource& source) {
  std::string trouble = "there is no cache folder, since HOME is not set";
  if (store_) {
    const std::error_code error = store_->write(key, entry, source.text);
    if (!error) return;
    trouble = fmt::format("cannot write to {:?}: {}", store_->root().string(), error.message());
  }
  if (!has_warned_.exchange(true)) {
    log_.write(LogLevel::warning,
               trouble + "; kernels are kept in memory only. Set TILEJIT_CACHE_DIR to keep them.");
  }
}

CUkernel Engine::load(const Binary& binary, CUdevice device) {
  CUkernel kernel = kernels_.get({binary.id, device}, [&] {
    if (binary.nvrtc_version / 1000 > driver_version() / 1000) {
      fail(
          ErrorCode::unavailable,
          "the NVIDIA driver is for CUDA {}, and cannot load kernels built by NVRTC {}; update the "
          "driver, or set TILEJIT_NVRTC to an NVRTC {}",
          cuda_version_text(driver_version()), cuda_version_text(binary.nvrtc_version),
          driver_version() / 1000);
    }
    // Never unloaded: queued work and captured graphs may use it after the runtime is gone.
    CUlibrary library = nullptr;
    driver().load_library(&library, binary.cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    CUkernel loaded = nullptr;
    driver().get_kernel(&loaded, library, binary.name.c_str());
    driver().set_kernel_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  binary.max_shared_bytes, loaded, device);
    ++loads_;
    return loaded;
  });
  // The driver would otherwise load it into this context at its first launch, and may wait to.
  CUfunction function = nullptr;
  driver().get_function(&function, kernel);
  return kernel;
}

Counters Engine::counters() const { return {compiles_, hits_, loads_, compile_seconds_}; }

}  // namespace tilejit
