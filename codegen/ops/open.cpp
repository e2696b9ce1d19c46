#include "codegen/ops/open.hpp"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringRef.h>
#include <nlohmann/json.hpp>

#include "codegen/base/packing.hpp"
#include "codegen/base/refuse.hpp"

namespace tilejit {
namespace {

/// An op's sizes. A problem is open if it has neither width, and then its counts are optional.
struct SizeKeys {
  std::string_view op;
  std::array<const char*, 2> widths;
  std::array<const char*, 3> counts;
};

constexpr std::array kSizeKeys = {
    SizeKeys{"gemm", {"n", "k"}, {"m", "batch", "groups"}},
    SizeKeys{"moe", {"hidden", "intermediate"}, {"tokens", "experts", "top_k"}},
};

bool has_word(const Json& problem, const char* key, std::string_view word) {
  return problem.contains(key) && problem[key].is_string() &&
         llvm::StringRef(problem[key].get_ref<const std::string&>()).trim().lower() == word;
}

const SizeKeys* size_keys_of(const Json& problem) {
  const auto* found = std::ranges::find_if(
      kSizeKeys, [&](const SizeKeys& keys) { return has_word(problem, "op", keys.op); });
  return found == kSizeKeys.end() ? nullptr : found;
}

Json with_width(const Json& problem, int64_t width) {
  const SizeKeys& keys = *size_keys_of(problem);
  Json sized = Json::object();
  for (const char* key : keys.widths) sized[key] = width;
  for (const char* key : keys.counts) sized[key] = 1;
  if (!problem.contains("grouping") || has_word(problem, "grouping", "none")) sized.erase("groups");
  sized.update(problem);
  return sized;
}

[[noreturn]] void refuse_open(const Json& problem) {
  const SizeKeys& keys = *size_keys_of(problem);
  refuse(
      "{}: {} and {} are missing, so the problem stands for every size and can only be warmed or "
      "preloaded; state its sizes",
      keys.op, keys.widths[0], keys.widths[1]);
}

/// The cores of some other sets, one after another.
class CoreKernels : public KernelSet {
 public:
  CoreKernels(Json problem, std::vector<std::unique_ptr<KernelSet>> sets)
      : problem_(std::move(problem)), sets_(std::move(sets)) {
    for (const auto& set : sets_) {
      for (const int kernel : set->core()) kernels_.emplace_back(set.get(), kernel);
    }
  }

  int size() const override { return static_cast<int>(kernels_.size()); }

  KernelSource emit(int kernel) const override {
    const auto [set, index] = kernels_[kernel];
    return set->emit(index);
  }

  void bind(const Call& /*call*/, Launcher /*launch*/) const override { refuse_open(problem_); }
  int explain(Json& /*report*/) const override { refuse_open(problem_); }

 private:
  Json problem_;
  std::vector<std::unique_ptr<KernelSet>> sets_;
  std::vector<std::pair<const KernelSet*, int>> kernels_;
};

/// The sizes bear on a core only through the parts of K, so a problem for each number of parts
/// stands for all.
class OpenOp : public Op {
 public:
  explicit OpenOp(std::vector<std::unique_ptr<Op>> sized) : sized_(std::move(sized)) {}

  Json to_json() const override { return without_sizes(sized_.front()->to_json()); }
  Json entry_for(Range /*sizes*/) const override { return to_json(); }
  int64_t check(const Call& /*call*/) const override { refuse_open(to_json()); }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    std::vector<std::unique_ptr<KernelSet>> sets;
    sets.reserve(sized_.size());
    for (const auto& op : sized_) sets.push_back(op->kernels(target));
    return std::make_unique<CoreKernels>(to_json(), std::move(sets));
  }

 private:
  std::vector<std::unique_ptr<Op>> sized_;
};

}  // namespace

bool is_open(const Json& problem) {
  const SizeKeys* keys = size_keys_of(problem);
  return keys != nullptr &&
         std::ranges::none_of(keys->widths, [&](const char* key) { return problem.contains(key); });
}

void refuse_if_open(const Json& problem) {
  if (is_open(problem)) refuse_open(problem);
}

Json without_sizes(Json problem) {
  if (const SizeKeys* keys = size_keys_of(problem)) {
    for (const char* key : keys->widths) problem.erase(key);
    for (const char* key : keys->counts) problem.erase(key);
  }
  return problem;
}

std::unique_ptr<Op> open_op_of(const Json& problem, std::unique_ptr<Op> (*read)(const Json&)) {
  std::vector<std::unique_ptr<Op>> sized;
  sized.reserve(kWidthsOfAllParts.size());
  for (const int64_t width : kWidthsOfAllParts) sized.push_back(read(with_width(problem, width)));
  return std::make_unique<OpenOp>(std::move(sized));
}

}  // namespace tilejit
