#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "bench/gemm_peers.hpp"
#include "bench/suites.hpp"

namespace tilejit::bench {

struct SizedGemm {
  Gemm problem;
  int64_t m;
};

/// Checks each problem and times it in every mode beside the peers. Returns a row for each.
Json run_contests(const std::vector<SizedGemm>& gemms, std::initializer_list<AddPeers> peers,
                  const Settings& settings);

/// For each mode, the geometric mean and the worst of tilejit's speed as a multiple of the peer's,
/// over the rows that have that peer.
Json speed_against(const std::string& peer, const Json& rows);

/// The same for its time as a multiple of the floor's.
Json time_over_floor(const Json& rows);

}  // namespace tilejit::bench
