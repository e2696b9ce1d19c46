#include "codegen/ops/sort/bind.hpp"

#include "codegen/base/arithmetic.hpp"
#include "templates/sort/params.cuh"

namespace tilejit::sort {
namespace {

/// With up to this many tiles, each block sums the other tiles' counts itself, which saves a
/// launch.
constexpr int64_t kFewTiles = 32;

/// With more small tiles than this the GPU is already full, so large tiles are used.
constexpr int64_t kMostSmallTiles = 256;

void* data_of(const Call& call, std::string_view name) {
  return call.has(name) ? call.tensor(name).data() : nullptr;
}

}  // namespace

Passes::Passes(const Sort& problem, int64_t length, bool has_out_keys)
    : problem_(problem),
      length_(length),
      count_(ceil_div(num_bits(largest_rank(problem)), kDigitBits)),
      is_small_(length <= kMostSmallTiles * shape_of(Kernel::scatter_small, problem).tile()),
      tiles_(std::max<int64_t>(ceil_div(length, shape_of(scatter_kernel(), problem).tile()), 1)),
      spare_keys_(count_ == 1    ? 0
                  : has_out_keys ? 1
                                 : 2),
      counts_bytes_(tiles_ > 1 ? 8 * kDigits * (tiles_ + 1) : 0),
      values_bytes_(count_ > 1 ? round_up(length * value_bytes(problem), 256) : 0),
      keys_bytes_(round_up(length * size_of(problem.dtype), 256)) {}

void Passes::bind(const Call& call, Launcher launch) const {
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
  params.tiles = tiles_;
  params.counts = reinterpret_cast<long long*>(workspace);
  params.totals = tiles_ > kFewTiles ? params.counts + kDigits * tiles_ : nullptr;
  params.has_wide_starts = call.has("starts") && call.tensor("starts").dtype() == DType::i64;
  const auto run = [&](Kernel kernel, int64_t units) {
    const Shape shape = shape_of(kernel, problem_);
    launch({.kernel = static_cast<int>(kernel),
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
    if (tiles_ > 1) run(is_small_ ? Kernel::count_small : Kernel::count_large, tiles_);
    if (params.totals != nullptr) run(Kernel::offsets, kDigits / kDigitsInSector);
    run(scatter_kernel(), tiles_);
    params.keys = params.out_keys;
    params.values = params.out_values;
  }
  if (count_ > 1 && call.has("starts")) {
    params.starts = data_of(call, "starts");
    run(Kernel::starts, ceil_div(static_cast<int64_t>(params.largest) + 2, kDigits));
  }
}

}  // namespace tilejit::sort
