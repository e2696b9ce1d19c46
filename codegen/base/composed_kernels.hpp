#pragma once

#include <memory>
#include <vector>

#include "codegen/base/op.hpp"

namespace tilejit {

/// The kernels of an op that is made of others: those of each part, numbered one after another.
class ComposedKernels : public KernelSet {
 public:
  int size() const final { return size_; }
  std::vector<int> needed_for(Range sizes) const final;
  std::vector<int> core() const final;
  KernelSource emit(int kernel) const final;
  void visit_tunable(Range sizes, TunableVisitor visit) final;

 protected:
  struct Share {
    int part;
    Range sizes;
    bool takes_records = true;
  };

  /// The parts that calls of these sizes can use, each with the range of sizes that it is then
  /// called with.
  virtual std::vector<Share> shares_of(Range sizes) const = 0;

  /// Parts are numbered from 0, in the order that they are added.
  void add_part(std::unique_ptr<KernelSet> part);

  void bind_part(int part, const Call& call, Launcher launch) const;
  int explain_part(int part, Json& report) const;

 private:
  struct Part {
    std::unique_ptr<KernelSet> kernels;
    int first;
  };

  std::vector<Part> parts_;
  int size_ = 0;
};

}  // namespace tilejit
