#include "codegen/base/composed_kernels.hpp"

#include <algorithm>
#include <set>

namespace tilejit {

void ComposedKernels::add_part(std::unique_ptr<KernelSet> part) {
  parts_.push_back({std::move(part), size_});
  size_ += parts_.back().kernels->size();
}

std::vector<int> ComposedKernels::needed_for(Range sizes) const {
  std::set<int> needed;
  for (const Share& share : shares_of(sizes)) {
    const Part& part = parts_[share.part];
    for (const int kernel : part.kernels->needed_for(share.sizes))
      needed.insert(part.first + kernel);
  }
  return {needed.begin(), needed.end()};
}

std::vector<int> ComposedKernels::core() const {
  std::vector<int> core;
  for (const Part& part : parts_) {
    for (const int kernel : part.kernels->core()) core.push_back(part.first + kernel);
  }
  return core;
}

void ComposedKernels::visit_tunable(Range sizes, TunableVisitor visit) {
  for (const Share& share : shares_of(sizes)) {
    if (share.takes_records) parts_[share.part].kernels->visit_tunable(share.sizes, visit);
  }
}

KernelSource ComposedKernels::emit(int kernel) const {
  const Part& part = *std::prev(std::ranges::upper_bound(parts_, kernel, {}, &Part::first));
  return part.kernels->emit(kernel - part.first);
}

void ComposedKernels::bind_part(int part, const Call& call, Launcher launch) const {
  parts_[part].kernels->bind(call, [&](Launch step) {
    step.kernel += parts_[part].first;
    launch(step);
  });
}

int ComposedKernels::explain_part(int part, Json& report) const {
  return parts_[part].first + parts_[part].kernels->explain(report);
}

}  // namespace tilejit
