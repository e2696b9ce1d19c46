#include "tilejit/tensor.hpp"

#include <algorithm>

#include <llvm/ADT/StringRef.h>

#include "codegen/refuse.hpp"

namespace tilejit {
namespace {

struct DTypeFacts {
  std::string_view name;
  int size;
  std::array<std::string_view, 3> other_names;
};

// In the order of the enum.
constexpr std::array kDTypes = {
    DTypeFacts{"bf16", 2, {"bfloat16"}},
    DTypeFacts{"f16", 2, {"float16", "fp16", "half"}},
    DTypeFacts{"f32", 4, {"float32", "fp32", "float"}},
};

const DTypeFacts& facts_of(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  if (index >= kDTypes.size()) refuse("{} is not a DType", static_cast<int>(dtype));
  return kDTypes[index];
}

}  // namespace

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }

int size_of(DType dtype) { return facts_of(dtype).size; }

DType parse_dtype(std::string_view name) {
  llvm::StringRef bare = llvm::StringRef(name.data(), name.size()).trim();
  bare.consume_front("torch.");
  const std::string wanted = bare.lower();
  std::string known;
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    const DTypeFacts& facts = kDTypes[i];
    const bool is_other_name = !wanted.empty() && std::ranges::count(facts.other_names, wanted) > 0;
    if (wanted == facts.name || is_other_name) return static_cast<DType>(i);
    known += fmt::format("{}{}", i > 0 ? ", " : "", facts.name);
  }
  refuse("{} is not a dtype; the dtypes are {}", quote(name), known);
}

Tensor::Tensor(const void* data, DType dtype, std::span<const int64_t> extents,
               std::span<const int64_t> strides)
    // One view type serves inputs and outputs, as in DLPack; ops never write through an input.
    : data_(const_cast<void*>(data)), dtype_(dtype), rank_(static_cast<int>(extents.size())) {
  if (extents.size() > kMaxRank) {
    refuse("tensor: {} extents were given, but the rank is at most {}", extents.size(), kMaxRank);
  }
  if (!strides.empty() && strides.size() != extents.size()) {
    refuse("tensor: {} extents need as many strides, not {}", extents.size(), strides.size());
  }
  std::ranges::copy(extents, extents_.begin());
  std::ranges::copy(strides, strides_.begin());
  if (!strides.empty()) return;
  // Absurd extents wrap here, and are refused by the op, which can name the argument.
  uint64_t packed = 1;
  for (int i = rank_ - 1; i >= 0; --i) {
    strides_[i] = static_cast<int64_t>(packed);
    packed *= static_cast<uint64_t>(std::max<int64_t>(extents_[i], 1));
  }
}

Tensor Tensor::transposed() const {
  if (rank_ < 2) refuse("tensor: transposed() needs rank 2 or more, not {}", rank_);
  Tensor result = *this;
  std::swap(result.extents_[rank_ - 2], result.extents_[rank_ - 1]);
  std::swap(result.strides_[rank_ - 2], result.strides_[rank_ - 1]);
  return result;
}

}  // namespace tilejit
