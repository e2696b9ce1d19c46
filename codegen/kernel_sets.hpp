#pragma once

#include <memory>
#include <vector>

#include "codegen/op.hpp"

namespace tilejit {

/// The kernels of an op that is made of others: those of each part, numbered one after another.
///
/// A call may use `Call::allocate` only once, so the whole takes one workspace and hands slices of
/// it to its parts.
class KernelSets {
 public:
  /// Parts are numbered from 0, in the order that they are added.
  void add(std::unique_ptr<KernelSet> part);

  int size() const { return size_; }

  std::vector<int> needed_for(int part, Range sizes) const;

  /// Those of every part.
  std::vector<int> needed_for(Range sizes) const;

  KernelSource emit(int kernel) const;
  void bind(int part, const Call& call, Launcher launch) const;
  int explain(int part, Json& report) const;

 private:
  struct Part {
    std::unique_ptr<KernelSet> kernels;
    int first;
  };

  std::vector<Part> parts_;
  int size_ = 0;
};

}  // namespace tilejit
