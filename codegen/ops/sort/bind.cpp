#include "codegen/ops/sort/bind.hpp"

#include "codegen/base/arithmetic.hpp"
#include "templates/sort/params.cuh"

namespace tilejit::sort {
namespace {

/// With up to this many tiles, each block sums the other tiles' counts itself, which saves a
/// launch.
constexpr int64_t kFewTiles = 32;

/// With more tiles of one size than this the GPU is full even with the next size.
constexpr int64_t kMostSmallTiles = 256;
constexpr int64_t kMostLargeTiles = 512;

using Stage = Kernel::Stage;

/// Only the largest tiles depend on the target.
int64_t tiles_of(Size size, const Sort& problem, int64_t length,
                 const Target& target = kDefaultTarget) {
  return std::max<int64_t>(
      ceil_div(length, shape_of({Stage::scatter, size}, problem, target).tile()), 1);
}

Size size_for(const Sort& problem, int64_t length) {
  if (tiles_of(Size::small, problem, length) <= kMostSmallTiles) return Size::small;
  return tiles_of(Size::large, problem, length) <= kMostLargeTiles ? Size::large : Size::largest;
}

/// With room for a GPU on which the largest tiles do not fit, and for any shorter array.
int64_t counts_bytes_for(Size size, const Sort& problem, int64_t length) {
  const int64_t tiles = std::max(tiles_of(std::min(size, Size::large), problem, length),
                                 size == Size::small ? 0 : kMostSmallTiles);
  return tiles > 1 ? 8 * kDigits * (tiles + 1) : 0;
}

void* data_of(const Call& call, std::string_view name) {
  return call.has(name) ? call.tensor(name).data() : nullptr;
}

}  // namespace

Passes::Passes(const Sort& problem, int64_t length, bool has_out_keys)
    : problem_(problem),
      length_(length),
      count_(ceil_div(num_bits(largest_rank(problem)), kDigitBits)),
      size_(size_for(problem, length)),
      spare_keys_(count_ == 1    ? 0
                  : has_out_keys ? 1
                                 : 2),
      counts_bytes_(counts_bytes_for(size_, problem, length)),
      values_bytes_(count_ > 1 ? round_up(length * value_bytes(problem), 256) : 0),
      keys_bytes_(round_up(length * size_of(problem.dtype), 256)) {}

int64_t Passes::tiles(const Target& target) const {
  return tiles_of(size_, problem_, length_, target);
}

void Passes::bind(const Call& call, const Target& target, Launcher launch) const {
  char* workspace = workspace_bytes() > 0 ? call.workspace(workspace_bytes()) : nullptr;
  const int64_t keys_offset = counts_bytes_ + values_bytes_;
  void* spare_values = workspace + counts_bytes_;
  void* spare_keys = workspace + keys_offset;
  void* last_keys =
      spare_keys_ == 2 ? workspace + keys_offset + keys_bytes_ : data_of(call, "out_keys");

  SortParams params{};
  params.largest = largest_rank(problem_);
  params.keys = data_of(call, "keys");
  params.values = data_of(call, "values");
  params.length = length_;
  params.tiles = tiles(target);
  params.counts = reinterpret_cast<long long*>(workspace);
  params.totals = params.tiles > kFewTiles ? params.counts + kDigits * params.tiles : nullptr;
  params.has_wide_starts = call.has("starts") && call.tensor("starts").dtype() == DType::i64;
  const auto run = [&](Kernel kernel, int64_t units) {
    const Shape shape = shape_of(kernel, problem_, target);
    launch({.kernel = kernel.number(),
            .blocks = call.blocks_for(units),
            .threads = shape.threads,
            .shared_bytes = shape.shared_bytes,
            .overlap = call.options.overlap,
            .arguments = {&params}});
  };

  if (count_ == 1) params.starts = data_of(call, "starts");
  for (int pass = 0; pass < count_; ++pass) {
    const bool lands_in_output = (count_ - pass) % 2 == 1;
    params.shift = pass * kDigitBits;
    params.out_keys = lands_in_output ? last_keys : spare_keys;
    params.out_values = lands_in_output ? data_of(call, "out_values") : spare_values;
    if (params.tiles > 1) run({Stage::count, size_}, params.tiles);
    if (params.totals != nullptr) run({Stage::offsets}, kDigits / kDigitsInSector);
    run(scatter_kernel(), params.tiles);
    params.keys = params.out_keys;
    params.values = params.out_values;
  }
  if (count_ > 1 && call.has("starts")) {
    params.starts = data_of(call, "starts");
    run({Stage::starts}, ceil_div(static_cast<int64_t>(params.largest) + 2, kDigits));
  }
}

}  // namespace tilejit::sort
