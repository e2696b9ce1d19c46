#pragma once

// Copies between tensors that are contiguous along different dimensions, a tile at a time. The tile
// has the orientation of `from`: dimension 0 of the grid of units goes along the tile's rows, and
// dimension 1 goes down its columns.
//
// Generated above: the shared tile Stage, which is column-major; the distribution Read, in which
// each thread holds a run of each of several rows, and Turned, the same by columns; and Write, over
// the transposed tile.

#include "copy/unit.cuh"
#include "ptx/overlap.cuh"
#include "tile/tiles.cuh"

TJ_DEVICE void run_copy(const CopyParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const Shared<Stage> stage;
  for (i64 number = blockIdx.x; number < p.units; number += gridDim.x) {
    const Unit unit = find_unit(p, number);
    const int columns = min(p.lengths[0] - unit.index[0] * Stage::columns, i64{Stage::columns});
    const int rows = min(p.lengths[1] - unit.index[1] * Stage::rows, i64{Stage::rows});

    Registers<Read, From> by_rows;
    load_slots<Read, true>(by_rows.values,
                           Window<const From>{static_cast<const From*>(p.from) + unit.from,
                                              p.from_pitch, rows, columns});
    Registers<Turned, From> by_columns;
#pragma unroll
    for (int slot = 0; slot < Read::slots; ++slot) {
      by_columns[slot] = by_rows[Turned::row(0, slot) * Read::run_across + Turned::column(0, slot)];
    }
    store(stage, by_columns);
    __syncthreads();

    Registers<Transposed<Write>, To> lines;
    load(lines, stage);
    store_slots<Write, true>(
        Window<To>{static_cast<To*>(p.to) + unit.to, p.to_pitch, columns, rows}, lines.values);
    __syncthreads();
  }
}
