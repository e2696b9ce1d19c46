#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codegen/base/tunable.hpp"
#include "runtime/cache_settings.hpp"
#include "runtime/driver.hpp"
#include "runtime/log.hpp"

namespace tilejit {

/// What the tuner found for one bucket of sizes.
struct TunedChoice {
  Range sizes;
  std::string config;  ///< Empty if nothing beat the default.
  double default_microseconds = 0;
  double microseconds = 0;
};

/// The tuning records in a cache and its layers. docs/tuning.md gives their format.
class TuningRecords {
 public:
  TuningRecords(const CacheSettings& settings, const Log& log) : settings_(settings), log_(log) {}

  /// The op's kernels, with the card's records adopted.
  std::unique_ptr<KernelSet> kernels_of(const Op& op, const Card& card) const;

  /// Applies the records of one tunable part, and returns the ranges of sizes that they cover. A
  /// record that cannot be applied is skipped with a warning.
  std::vector<Range> adopt(Tunable& part, const Card& card) const;

  /// Adds a record, replacing any whose sizes overlap it. Refuses to overwrite a file that it
  /// cannot read.
  void add(const Tunable& part, const Card& card, const TunedChoice& choice) const;

 private:
  std::vector<std::filesystem::path> roots() const;

  const CacheSettings& settings_;
  const Log& log_;
};

}  // namespace tilejit
