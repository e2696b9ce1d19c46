#pragma once

#include <string>
#include <string_view>

namespace tilejit {

/// A card's nominal speeds. Cost models scale their estimates by these.
struct Rates {
  int megahertz = 0;  ///< The SMs' boost clock.
  int memory_gb_per_second = 0;
  int l2_mib = 0;
  int mma_flops = 0;  ///< Of one SM in a cycle, with mma.sync on bf16 and sums in f32.
};

/// All that code generation knows about a GPU.
struct Target {
  int sm = 0;  ///< The compute capability: 90 for 9.0.
  int sm_count = 0;
  Rates rates{};

  /// Unless it is 0, the compute capability of a GPU that stands in for this one. The kernels keep
  /// to this one's instructions and shared memory, and are compiled for that.
  int stand_in_sm = 0;

  int reported_shared_bytes = 0;  ///< By the driver, if the GPU is present.

  /// Whether it has wgmma, which no later GPU does.
  bool is_hopper() const { return sm == 90; }

  bool has_fp8() const { return sm >= 89; }
  bool has_tma() const { return sm >= 90; }

  /// Whether a kernel can start before the previous one has ended.
  bool can_overlap() const { return sm >= 90; }

  /// The most shared memory that one block may have.
  int shared_bytes() const;

  /// As NVRTC spells it: "sm_90a" or "sm_80".
  std::string architecture() const;

  /// As `parse_target` reads it, and tuning records hold it: "sm_90a:132".
  std::string name() const;

  /// Those of the card that the architecture's name stands for, such as the H100 for sm_90a.
  Rates rates_of_architecture() const;

  /// Equal targets have the same kernels and share a cache, whatever their rates are.
  friend bool operator==(const Target& x, const Target& y) {
    return x.sm == y.sm && x.sm_count == y.sm_count && x.stand_in_sm == y.stand_in_sm &&
           x.shared_bytes() == y.shared_bytes();
  }
};

inline constexpr int kOldestSm = 80;
inline constexpr Target kDefaultTarget = {
    .sm = 90, .sm_count = 132, .rates = {1980, 3350, 50, 2816}};

/// Reads a card ("h100") or an architecture ("sm_90a"). Either may end in ":SMS" to give the number
/// of SMs, as in "sm_90a:114".
Target parse_target(std::string_view name);

/// The target with which a GPU runs the kernels of another card, on all its own SMs.
Target standing_in_for(std::string_view name, const Target& present);

/// The target of a GPU that the driver describes so. A card that is not in the table gets the rates
/// of its architecture.
Target identify_target(int sm, int sm_count, std::string_view driver_name);

}  // namespace tilejit
