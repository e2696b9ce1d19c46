#include "codegen/kernel_sets.hpp"

#include <algorithm>

namespace tilejit {

void KernelSets::add(std::unique_ptr<KernelSet> part) {
  parts_.push_back({std::move(part), size_});
  size_ += parts_.back().kernels->size();
}

std::vector<int> KernelSets::needed_for(int part, Range sizes) const {
  std::vector<int> needed = parts_[part].kernels->needed_for(sizes);
  for (int& kernel : needed) kernel += parts_[part].first;
  return needed;
}

std::vector<int> KernelSets::needed_for(Range sizes) const {
  std::vector<int> needed;
  for (int part = 0; part < std::ssize(parts_); ++part)
    llvm::append_range(needed, needed_for(part, sizes));
  return needed;
}

KernelSource KernelSets::emit(int kernel) const {
  const Part& part = *std::prev(std::ranges::upper_bound(parts_, kernel, {}, &Part::first));
  return part.kernels->emit(kernel - part.first);
}

void KernelSets::bind(int part, const Call& call, Launcher launch) const {
  parts_[part].kernels->bind(call, [&](Launch step) {
    step.kernel += parts_[part].first;
    launch(step);
  });
}

int KernelSets::explain(int part, Json& report) const {
  return parts_[part].first + parts_[part].kernels->explain(report);
}

}  // namespace tilejit
