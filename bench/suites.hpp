#pragma once

#include <array>
#include <cstdint>

#include "codegen/base/json.hpp"

namespace tilejit::bench {

struct Layer {
  int64_t n;
  int64_t k;
};

/// Llama-3-8B's merged qkv, o, merged gate and up, and down projections.
inline constexpr std::array<Layer, 4> kLlamaLayers = {
    {{6144, 4096}, {4096, 4096}, {28672, 4096}, {4096, 14336}}};

struct Settings {
  int rounds = 3;
  unsigned seed = 1;
  int candidates = 0;  ///< If not zero, GEMMs are also timed once they are tuned among this many.
};

// Each suite returns its report. docs/performance.md gives the method.
Json decode_suite(const Settings& settings);
Json mid_suite(const Settings& settings);
Json large_suite(const Settings& settings);
Json wide_suite(const Settings& settings);
Json middle_suite(const Settings& settings);
Json sustained_suite(const Settings& settings);
Json unaligned_suite(const Settings& settings);
Json fp8_decode_suite(const Settings& settings);
Json fp8_mid_suite(const Settings& settings);
Json fp8_large_suite(const Settings& settings);
Json grouped_suite(const Settings& settings);
Json fused_suite(const Settings& settings);
Json int4_suite(const Settings& settings);
Json int4_wide_suite(const Settings& settings);
Json formats_suite(const Settings& settings);
Json pack_suite(const Settings& settings);
Json moe_suite(const Settings& settings);
Json layer_suite(const Settings& settings);
Json attention_suite(const Settings& settings);
Json copy_suite(const Settings& settings);
Json scan_suite(const Settings& settings);
Json sort_suite(const Settings& settings);
Json fill_suite(const Settings& settings);
Json host_suite(const Settings& settings);

/// The host suite's figures for warm-up and the cache. All but the last need no GPU.
Json warm_up_figures();

}  // namespace tilejit::bench
