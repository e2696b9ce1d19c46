#include "codegen/base/views.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>
#include <llvm/ADT/SmallVector.h>

#include "codegen/base/refuse.hpp"

namespace tilejit {
namespace {

/// The addresses that a tensor with elements lies between.
struct Bounds {
  explicit Bounds(const Tensor& tensor)
      : low(reinterpret_cast<uintptr_t>(tensor.data())), bytes(size_of(tensor.dtype())) {
    const int64_t size = bytes;
    for (int i = 0; i < tensor.rank(); ++i) {
      const int64_t distance = (tensor.extents()[i] - 1) * tensor.strides()[i] * size;
      low += std::min<int64_t>(distance, 0);
      bytes += std::abs(distance);
    }
  }

  uintptr_t low;
  int64_t bytes;
};

struct Step {
  int64_t extent;
  int64_t stride;
};

/// A tensor's dimensions as steps in bytes, shortest first.
struct Reach {
  explicit Reach(const Tensor& tensor) : size(size_of(tensor.dtype())) {
    for (int i = 0; i < tensor.rank(); ++i) {
      if (extent_at(tensor, i) > 1)
        steps.push_back({extent_at(tensor, i), std::abs(stride_at(tensor, i)) * size});
    }
    std::ranges::sort(steps, {}, &Step::stride);
  }

  /// The bytes spanned by the steps that are shorter than `limit`.
  int64_t span(int64_t limit) const {
    int64_t bytes = size;
    for (const Step& step : steps)
      bytes += step.stride < limit ? (step.extent - 1) * step.stride : 0;
    return bytes;
  }

  int64_t size;
  llvm::SmallVector<Step, kMaxRank> steps;
};

/// Whether two tensors whose lowest addresses are `distance` bytes apart interleave without sharing
/// a byte, as column slices of one matrix do. That is so if all their longer steps are multiples of
/// one period, and their shorter steps keep them in different ranges within that period.
bool only_interleave(const Reach& first, const Reach& second, int64_t distance) {
  llvm::SmallVector<Step, 2 * kMaxRank> steps(first.steps.begin(), first.steps.end());
  steps.append(second.steps);
  return std::ranges::any_of(steps, [&](const Step& limit) {
    int64_t period = 0;
    for (const Step& step : steps)
      period = std::gcd(period, step.stride >= limit.stride ? step.stride : 0);
    if (period == 0) return false;
    const int64_t start = (distance % period + period) % period;
    return start >= first.span(limit.stride) && start + second.span(limit.stride) <= period;
  });
}

}  // namespace

std::string describe(const Tensor& tensor) {
  return fmt::format("[{}] with strides [{}]", fmt::join(tensor.extents(), ", "),
                     fmt::join(tensor.strides(), ", "));
}

void check_extents(std::string_view op, std::string_view name, const Tensor& tensor) {
  double count = 1;  // A double cannot overflow, and is exact up to the limit.
  bool is_in_range = true;
  for (const int64_t extent : tensor.extents()) {
    is_in_range = is_in_range && extent >= 0 && extent <= kMaxSpan;
    count *= double(extent);
  }
  if (!is_in_range || count > double(kMaxSpan)) {
    refuse("{}: {} is {}, but each extent, and their product, must be 0 to 2^40", op, name,
           describe(tensor));
  }
}

void check_view(std::string_view op, std::string_view name, const Tensor& tensor) {
  check_extents(op, name, tensor);
  if (is_empty(tensor)) return;

  if (tensor.data() == nullptr) refuse("{}: {} is null, but has elements", op, name);
  const int size = size_of(tensor.dtype());
  if ((reinterpret_cast<uintptr_t>(tensor.data()) & (size - 1)) != 0) {
    refuse("{}: {} is at {}, but {} must be {}-byte aligned", op, name, tensor.data(),
           name_of(tensor.dtype()), size);
  }
  double last = 0;
  for (int i = 0; i < tensor.rank(); ++i)
    last += std::abs(double(tensor.strides()[i])) * double(tensor.extents()[i] - 1);
  if ((last + 1) * size > double(kMaxSpan)) {
    refuse("{}: {} is {}, but a tensor may span at most 2^40 bytes", op, name, describe(tensor));
  }
}

int64_t element_count(const Tensor& tensor) {
  if (is_empty(tensor)) return 0;
  return std::accumulate(tensor.extents().begin(), tensor.extents().end(), int64_t{1},
                         std::multiplies());
}

bool has_major(const Tensor& tensor, Major major) {
  const int contiguous = major == Major::row ? 0 : 1;
  return stride_at(tensor, contiguous) == 1 || extent_at(tensor, contiguous) == 1 ||
         is_empty(tensor);
}

bool has_aligned_rows(const Tensor& tensor) {
  const uint64_t strides = stride_at(tensor, 1) | stride_at(tensor, 2);
  return (reinterpret_cast<uintptr_t>(tensor.data()) | strides * size_of(tensor.dtype())) % 16 ==
             0 &&
         (extent_at(tensor, 1) == 1 || stride_at(tensor, 1) >= extent_at(tensor, 0));
}

bool is_packed(const Tensor& tensor) {
  if (is_empty(tensor)) return true;
  int64_t packed = 1;
  for (int i = 0; i < tensor.rank(); packed *= extent_at(tensor, i++)) {
    if (extent_at(tensor, i) > 1 && stride_at(tensor, i) != packed) return false;
  }
  return true;
}

bool coincide(const Tensor& x, const Tensor& y) {
  for (int i = 0; i < std::max(x.rank(), y.rank()); ++i) {
    if (extent_at(x, i) != extent_at(y, i) || stride_at(x, i) != stride_at(y, i)) return false;
  }
  return x.data() == y.data() && size_of(x.dtype()) == size_of(y.dtype());
}

void check_distinct(std::string_view op, std::string_view name, const Tensor& out) {
  if (is_packed(out)) return;
  const Reach reach(out);
  int64_t covered = reach.size;
  for (const Step& step : reach.steps) {
    if (step.stride < covered) {
      refuse("{}: {} is {}, but its elements must not overlap each other", op, name, describe(out));
    }
    covered += (step.extent - 1) * step.stride;
  }
}

bool may_overlap(const Tensor& x, const Tensor& y) {
  if (is_empty(x) || is_empty(y)) return false;
  const Bounds first(x);
  const Bounds second(y);
  const auto distance = static_cast<int64_t>(second.low - first.low);
  return distance < first.bytes && distance > -second.bytes &&
         !only_interleave(Reach(x), Reach(y), distance);
}

void check_apart(std::string_view op, std::string_view name, const Tensor& out,
                 std::string_view other_name, const Tensor& other) {
  if (may_overlap(out, other))
    refuse("{}: {} overlaps {}; give {} its own memory", op, name, other_name, name);
}

}  // namespace tilejit
