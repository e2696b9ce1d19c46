#pragma once

#include "copy/params.cuh"
#include "ptx/base.cuh"

// Where a unit starts, in elements, and its index along the first two dimensions.
struct Unit {
  i64 from;
  i64 to;
  i64 index[2];
};

TJ_DEVICE Unit find_unit(const CopyParams& p, i64 number) {
  Unit unit = {p.from_start, p.to_start, {}};
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const CopyDimension& dimension = p.dimensions[i];
    const bool is_last = i + 1 == p.rank;
    const i64 rest = is_last ? 0 : __umul64hi(2 * number, dimension.reciprocal) >> dimension.shift;
    const i64 index = number - rest * dimension.extent;
    unit.from += index * dimension.from_step;
    unit.to += index * dimension.to_step;
    if (i < 2) unit.index[i] = index;
    if (is_last) break;
    number = rest;
  }
  return unit;
}
