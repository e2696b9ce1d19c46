#include "codegen/ops/custom/op.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"
#include "codegen/ops/custom/arguments.hpp"
#include "codegen/ops/custom/emit.hpp"

namespace tilejit::custom {
namespace {

constexpr size_t kMostTiles = 64;
constexpr size_t kMostConstants = 256;

Custom checked(Custom kernel) {
  check_identifier("custom: name", kernel.name);
  if (kernel.threads < 1 || kernel.threads > 1024)
    refuse("custom: threads is {}, but must be 1 to 1024", kernel.threads);
  if (kernel.shared_bytes < 0)
    refuse("custom: shared_bytes is {}, but must be 0 or more", kernel.shared_bytes);
  if (kernel.tiles.size() > kMostTiles || kernel.constants.size() > kMostConstants ||
      kernel.parameters.size() > Launch::kMostArguments) {
    refuse("custom: a kernel has at most {} tiles, {} constants and {} parameters", kMostTiles,
           kMostConstants, Launch::kMostArguments);
  }
  for (const auto& [name, spec] : kernel.tiles) check_identifier("custom: a tile's name", name);
  for (const Parameter& parameter : kernel.parameters)
    check_identifier("custom: a parameter's name", parameter.name);
  for (const auto& [name, value] : kernel.constants) {
    check_identifier("custom: a constant's name", name);
    const auto* real = std::get_if<double>(&value);
    if (real != nullptr && !std::isfinite(static_cast<float>(*real))) {
      refuse("custom: constant {} is {}, but must be a finite f32", name, *real);
    }
  }
  const auto is_given = [](const char* key, const std::string& text,
                           const std::filesystem::path& file) {
    if (!text.empty() && !file.empty()) refuse("custom: give {0} or {0}_file, not both", key);
    if (text.find('\0') != std::string::npos) refuse("custom: {} holds a zero byte", key);
    return !text.empty() || !file.empty();
  };
  const bool has_body = is_given("body", kernel.body, kernel.body_file);
  if (!is_given("source", kernel.source, kernel.source_file) && !has_body) {
    refuse("custom: {} has no code; give body, body_file, source or source_file", kernel.name);
  }
  return kernel;
}

/// The members refer to each other, so a definition is built once and shared rather than copied.
struct Definition {
  explicit Definition(Custom given) : kernel(checked(std::move(given))) {}

  Custom kernel;
  Tiles tiles{kernel};
  Signature signature{kernel, tiles};
  Program program;
};

class CustomKernel : public KernelSet {
 public:
  CustomKernel(std::shared_ptr<const Definition> definition, const Target& target)
      : it_(std::move(definition)) {
    const Tiles& tiles = it_->tiles;
    if (tiles.shared_bytes() > target.shared_bytes()) {
      refuse("custom: {} needs {} bytes of shared memory, but {} has {} for a block",
             it_->kernel.name, tiles.shared_bytes(), target.architecture(), target.shared_bytes());
    }
    if ((tiles.uses_wgmma() && !target.is_hopper()) || (tiles.uses_tma() && !target.has_tma())) {
      refuse("custom: {} uses {}, which {} does not have", it_->kernel.name,
             tiles.uses_wgmma() ? "wgmma" : "TMA", target.architecture());
    }
  }

  int size() const override { return 1; }

  KernelSource emit(int /*kernel*/) const override {
    return custom::emit(it_->kernel, it_->tiles, it_->program);
  }

  void bind(const Call& call, Launcher launch) const override {
    Arguments arguments;
    it_->signature.pack(call, arguments);
    launch({.blocks = arguments.grid[0],
            .blocks_y = arguments.grid[1],
            .blocks_z = arguments.grid[2],
            .threads = it_->kernel.threads,
            .shared_bytes = static_cast<int>(it_->tiles.shared_bytes()),
            .overlap = it_->kernel.overlap && call.options.overlap,
            .maps = arguments.maps,
            .arguments = arguments.pointers});
  }

  int explain(Json& report) const override {
    report["threads"] = it_->kernel.threads;
    report["shared_bytes"] = it_->tiles.shared_bytes();
    report["headers"] = it_->program.headers.size();
    return 0;
  }

 private:
  std::shared_ptr<const Definition> it_;
};

class CustomOp : public Op {
 public:
  explicit CustomOp(Custom kernel) : it_(std::make_shared<Definition>(std::move(kernel))) {}

  Json to_json() const override { return entry_of(it_->kernel); }

  Json entry_for(Range /*sizes*/) const override { return to_json(); }

  void anchor_paths(const std::filesystem::path& folder) override {
    Custom& kernel = it_->kernel;
    for (auto* file : {&kernel.body_file, &kernel.source_file}) {
      if (!file->empty()) *file = folder / *file;
    }
    for (auto& include_dir : kernel.include_dirs) include_dir = folder / include_dir;
  }

  std::string read_files(FindFile find) override {
    const Custom& kernel = it_->kernel;
    it_->program = read_program(
        "custom",
        {kernel.source, kernel.source_file, kernel.body, kernel.body_file, kernel.include_dirs},
        find);
    return it_->program.contents();
  }

  int64_t check(const Call& call) const override {
    Arguments arguments;
    it_->signature.pack(call, arguments);
    return std::ranges::min(arguments.grid);
  }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    return std::make_unique<CustomKernel>(it_, target);
  }

 private:
  std::shared_ptr<Definition> it_;
};

}  // namespace
}  // namespace tilejit::custom

std::unique_ptr<tilejit::Op> tilejit::op_of(const Statement<Custom>& statement) {
  return std::make_unique<custom::CustomOp>(statement.problem);
}
