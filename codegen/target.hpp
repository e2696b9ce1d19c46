#pragma once

#include <string>
#include <string_view>

namespace tilejit {

/// All that code generation knows about a GPU.
struct Target {
  int sm = 0;  ///< The compute capability: 90 for 9.0.
  int sm_count = 0;

  /// Whether it has wgmma, which no later GPU does.
  bool is_hopper() const { return sm == 90; }

  bool has_tma() const { return sm >= 90; }

  /// Whether a kernel can start before the previous one has ended.
  bool can_overlap() const { return sm >= 90; }

  /// The most shared memory that one block may have.
  int shared_bytes() const;

  /// As NVRTC spells it: "sm_90a" or "sm_80".
  std::string architecture() const;

  /// As `parse_target` reads it, and tuning records hold it: "sm_90a:132".
  std::string name() const;

  friend bool operator==(const Target&, const Target&) = default;
};

inline constexpr int kOldestSm = 80;
inline constexpr Target kDefaultTarget = {.sm = 90, .sm_count = 132};

/// Reads a card ("h100") or an architecture ("sm_90a"). Either may end in ":SMS" to give the number
/// of SMs, as in "sm_90a:114".
Target parse_target(std::string_view name);

}  // namespace tilejit
