#pragma once

// An op with random operands, ready to be checked and timed by `tilejit run` or by a benchmark.

#include <functional>

#include "codegen/ops/attention/op.hpp"
#include "codegen/ops/rope/op.hpp"
#include "verify/primitives.hpp"

namespace tilejit::verify {

template <class Args>
struct Trial {
  using Call = std::function<void(const Args&)>;

  int copies = 1;
  int64_t bytes = 0;  ///< The least that one call reads and writes.
  std::function<Args(int copy)> args;

  /// Spoils the outputs, makes one call, and says what is wrong with them.
  std::function<std::optional<std::string>(const Call&)> check;

  double microseconds(const Call& call) const {
    return rotating_microseconds(Gpu::get().stream, copies, [&](int copy) { call(args(copy)); });
  }
};

Trial<ScanArgs> scan_trial(const Runtime& runtime, const Scan& problem, const Coord& shape,
                           bool is_exclusive = false);
Trial<SortArgs> sort_trial(const Runtime& runtime, const Sort& problem, int64_t length);
Trial<FillArgs> fill_trial(const Fill& problem, int64_t length);
Trial<QuantizeArgs> quantize_trial(const Quantize& problem, const Coord& shape);

/// Each checks the result against what the host makes of the same bytes.
Trial<PackArgs> pack_trial(const Pack& problem);
Trial<UnpackArgs> unpack_trial(const Unpack& problem);

/// For one token or more, each routed at random. Every copy reads as many experts.
Trial<MoeArgs> moe_trial(const Runtime& runtime, const Moe& problem, int64_t tokens);

Trial<NormArgs> norm_trial(const Norm& problem, const Coord& shape, bool has_residual);
Trial<RouteArgs> route_trial(const Route& problem, int64_t tokens, int64_t experts, int64_t top_k);

/// The heads are the columns of one matrix, as a merged projection writes them. The tokens are a
/// prompt, and go to shuffled pages of 16 slots.
Trial<RopeArgs> rope_trial(const Rope& problem, const Schema<Rope>::Example& sizes);

/// Causal, over shuffled pages of 16 slots.
Trial<AttentionArgs> attention_trial(const Runtime& runtime, const Attention& problem,
                                     const Schema<Attention>::Example& sizes);

/// A packed tensor, seen in another order unless that is empty, and a packed one to copy it to.
Trial<CopyArgs> copy_trial(const Copy& problem, const Coord& shape, const Coord& order);

}  // namespace tilejit::verify
