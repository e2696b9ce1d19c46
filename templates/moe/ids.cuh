#pragma once

#include "moe/params.cuh"
#include "ptx/base.cuh"

// The number of experts stands for every id that is skipped. It may be read before the wait, when
// L1 cannot be trusted.
TJ_DEVICE int expert_of(const ExpertIds& ids, i64 slot) {
  const i64 id = ids.are_wide ? __ldcg(static_cast<const i64*>(ids.data) + slot)
                              : __ldcg(static_cast<const int*>(ids.data) + slot);
  return id >= 0 && id < ids.experts ? int(id) : ids.experts;
}
