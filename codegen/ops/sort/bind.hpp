#pragma once

#include "codegen/ops/sort/specs.hpp"

namespace tilejit::sort {

/// The passes over an array of one length, and their workspace: the counts, then a spare array of
/// values and two of keys to go back and forth with.
class Passes {
 public:
  Passes(const Sort& problem, int64_t length, bool has_out_keys);

  int count() const { return count_; }
  int64_t tiles(const Target& target) const;
  Kernel scatter_kernel() const { return {Kernel::Stage::scatter, size_}; }
  int64_t workspace_bytes() const {
    return counts_bytes_ + values_bytes_ + spare_keys_ * keys_bytes_;
  }

  void bind(const Call& call, const Target& target, Launcher launch) const;

 private:
  const Sort& problem_;
  int64_t length_;
  int count_;
  Size size_;
  int spare_keys_;
  int64_t counts_bytes_;
  int64_t values_bytes_;
  int64_t keys_bytes_;
};

}  // namespace tilejit::sort
