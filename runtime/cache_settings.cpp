#include "runtime/cache_settings.hpp"

#include <charconv>
#include <cmath>

#include <llvm/ADT/StringExtras.h>

#include "codegen/base/refuse.hpp"
#include "runtime/environment.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultMaxBytes = int64_t{4} << 30;

fs::path default_folder() {
  if (const fs::path xdg = environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "tilejit";
  if (const fs::path home = environment("HOME"); home.is_absolute()) return home / ".cache/tilejit";
  return {};
}

/// Makes a path absolute. The result is empty if `path` is empty, or if the working folder is gone.
fs::path anchored(const fs::path& path) {
  std::error_code ignored;
  return path.empty() ? path : fs::absolute(path, ignored);
}

std::vector<fs::path> layers_of(const RuntimeOptions& options) {
  std::vector<fs::path> layers = options.cache_layers;
  if (layers.empty()) {
    const std::string list = environment("TILEJIT_CACHE_LAYERS");
    for (const llvm::StringRef layer : llvm::split(list, ':')) layers.emplace_back(layer.str());
  }
  for (fs::path& layer : layers) layer = anchored(layer);
  std::erase(layers, fs::path());
  return layers;
}

int64_t max_bytes_of(const RuntimeOptions& options) {
  constexpr const char* kVariable = "TILEJIT_CACHE_MAX_SIZE";
  const std::string text = environment(kVariable);
  if (!options.max_cache_bytes && text.empty()) return kDefaultMaxBytes;
  const int64_t bytes =
      options.max_cache_bytes ? *options.max_cache_bytes : parse_size(kVariable, text);
  // Zero means "no limit" to some tools, and here it would empty the cache.
  if (bytes <= 0) {
    refuse("{} is {}, but must be above zero; for no limit, give a size larger than the disk",
           options.max_cache_bytes ? "max_cache_bytes" : kVariable, bytes);
  }
  return bytes;
}

OnMiss on_miss_of(const RuntimeOptions& options) {
  if (options.on_miss) return *options.on_miss;
  const std::string text = environment("TILEJIT_ON_MISS");
  return llvm::StringRef(text).trim().empty() ? OnMiss::compile
                                              : parse_on_miss("TILEJIT_ON_MISS", text);
}

/// The bytes that a lower-case size suffix such as "kib" stands for, or zero if it is not a suffix.
double bytes_in(std::string_view suffix) {
  if (suffix.empty() || suffix == "b") return 1;
  const size_t prefix = std::string_view("kmgt").find(suffix.front());
  const std::string_view rest = suffix.substr(1);
  if (prefix == std::string_view::npos) return 0;
  if (rest.empty() || rest == "i" || rest == "ib") return std::pow(1024, prefix + 1);
  return rest == "b" ? std::pow(1000, prefix + 1) : 0;
}

}  // namespace

CacheSettings cache_settings(const RuntimeOptions& options) {
  const fs::path named =
      options.cache_dir.empty() ? fs::path(environment("TILEJIT_CACHE_DIR")) : options.cache_dir;
  return {named.empty() ? default_folder() : anchored(named), named.empty(), layers_of(options),
          max_bytes_of(options), on_miss_of(options)};
}

OnMiss parse_on_miss(std::string_view name, std::string_view text) {
  const std::string word = llvm::StringRef(text.data(), text.size()).trim().lower();
  if (word == "compile") return OnMiss::compile;
  if (word == "fail") return OnMiss::fail;
  refuse("{} is {}, but must be compile or fail", name, quote(text));
}

int64_t parse_size(std::string_view name, std::string_view text) {
  const llvm::StringRef size = llvm::StringRef(text.data(), text.size()).trim();
  double number = 0;
  const auto [end, error] =
      std::from_chars(size.begin(), size.end(), number, std::chars_format::fixed);
  const double multiplier = bytes_in(size.substr(end - size.begin()).ltrim().lower());
  if (error != std::errc() || !llvm::isDigit(size.front()) || multiplier == 0 ||
      (multiplier == 1 && number != std::floor(number))) {
    refuse("{} is {}, but must be a number of bytes or a size such as 500M, 1G or 1.5GiB", name,
           quote(text));
  }
  if (number * multiplier > 0x1p60)
    refuse("{} is {}, but must be at most 1048576T", name, quote(text));
  return static_cast<int64_t>(number * multiplier);
}

}  // namespace tilejit
