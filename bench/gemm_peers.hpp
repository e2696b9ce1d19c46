#pragma once

// What tilejit's GEMMs are timed against.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "verify/gemm_data.hpp"

namespace tilejit::bench {

struct Contender {
  std::string name;
  verify::GemmCall call;
};

struct Peers {
  std::vector<Contender> contenders{};
  std::vector<std::string> faults{};  ///< Why one is missing, or how its result is wrong.
};

/// Adds contenders for the data, each of which has run once.
using AddPeers = void (*)(const verify::GemmData& data, Peers& peers);

/// "floor", which only reads the weights.
void add_floor(const verify::GemmData& data, Peers& peers);

/// Its heuristics: "cublaslt_first", and the others as "cublaslt". One that misses the bound, by
/// summing in bf16 say, still counts: that favours the peer.
void add_cublaslt(const verify::GemmData& data, Peers& peers);

/// The same for `silu(gate) * up`: one product with both weights, and then an activation kernel.
void add_unfused(const verify::GemmData& data, Peers& peers);

}  // namespace tilejit::bench
