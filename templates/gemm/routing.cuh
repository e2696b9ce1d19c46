#pragma once

#include "gemm/output_tile.cuh"
#include "ptx/overlap.cuh"

TJ_DEVICE void wait_for_routing(const Params& p) {
  if (!p.routing_is_settled) wait_for_previous_kernel();
}

// Until the wait, L1 may still hold what an earlier kernel read at the same address.
template <bool MayBeEarly, class T>
TJ_DEVICE T read_routing(const T* entry) {
  return MayBeEarly ? __ldcg(entry) : *entry;
}
