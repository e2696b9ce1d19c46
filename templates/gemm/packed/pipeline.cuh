#pragma once

// The pipeline for packed weights: producer warps fill a ring of stages, and the consumers decode
// the weights in registers and multiply by them. Blocks are persistent.
//
// K is cut into kParts equal parts. Each part is summed from zero, and the parts are then added in
// their order. A kernel may sum them all at once or one after another, and gets the same bits.
//
// Generated above: the producer, `sum_part`, TileFormula, Epilogue, SharedLayout and Warps.

#include "gemm/packed/consumer.cuh"
#include "ptx/wgmma.cuh"

constexpr int kSumSlots = kMatrices * Accumulator::slots;

TJ_DEVICE f32& slot_of(Sums& sums, int i) {
  return sums[i / Accumulator::slots][i % Accumulator::slots];
}

// A barrier at which some consumers only arrive, and the others wait for them.
template <int Id>
TJ_DEVICE void meet(bool waits) {
  if (waits) {
    asm volatile("bar.sync %0, %1;" ::"n"(Id), "n"(32 * Warps::consumers) : "memory");
  } else {
    asm volatile("bar.arrive %0, %1;" ::"n"(Id), "n"(32 * Warps::consumers) : "memory");
  }
}

// The first way adds the others' parts to `total`.
TJ_DEVICE void add_other_ways(const Consumer& me, Sums& total, Sums& part) {
  const auto handed = [&](u32 way, int slot) -> f32& {
    return shared_pointer<f32>(
        SharedLayout::handed)[((way - 1) * kSumSlots + slot) * Accumulator::threads + 32 * me.warp +
                              lane_index()];
  };
  constexpr int kWritten = 1;
  constexpr int kRead = 2;
  if (me.way > 0) {
#pragma unroll
    for (int i = 0; i < kSumSlots; ++i) handed(me.way, i) = slot_of(part, i);
    meet<kWritten>(false);
    meet<kRead>(true);
    return;
  }
  meet<kWritten>(true);
#pragma unroll
  for (int i = 0; i < (kWays - 1) * kSumSlots; ++i) {
    slot_of(total, i % kSumSlots) += handed(1 + i / kSumSlots, i % kSumSlots);
  }
  meet<kRead>(false);
}

TJ_DEVICE void sum_products(const Params& p, const PackedParams& q, const Consumer& me, Sums& total,
                            StageRing& ring) {
  if constexpr (kRounds == 1) {
    clear(total);
    sum_part(p, q.part_blocks, me, total, ring);
    if constexpr (kWays > 1) add_other_ways(me, total, total);
  } else {
    // Adding a number to −0 gives exactly that number, even if it is a zero.
#pragma unroll
    for (int i = 0; i < kSumSlots; ++i) slot_of(total, i) = -0.0F;
#pragma unroll 1
    for (int round = 0; round < kRounds; ++round) {
      Sums part;
      clear(part);
      sum_part(p, q.part_blocks, me, part, ring);
#pragma unroll
      for (int i = 0; i < kSumSlots; ++i) slot_of(total, i) += slot_of(part, i);
      if constexpr (kWays > 1) add_other_ways(me, total, part);
    }
  }
}

// Calls `visit(scale, sums)` for each row of weights that the thread has sums of. Those are
// `sums[4 * i]` and `sums[4 * i + 1]`.
template <class Visit>
TJ_DEVICE void for_each_global_scale(const Params& p, const PackedParams& q, const Consumer& me,
                                     OutputTile tile, Sums& sums, Visit visit) {
#pragma unroll
  for (int i = 0; i < 2 * WarpWeights::kCount; ++i) {
    const int which = i / 2;
    const int panel = min(tile.n / kPanelRows + int(me.panel(which % kSlabs)), q.shape.panels - 1);
    const GemmOperand& b = p.b[which / kSlabs];
    const char* scales =
        static_cast<const char*>(b.data) + tile.group * b.batch_stride + q.shape.global_scales;
    visit(reinterpret_cast<const GlobalScale*>(scales) + panel * kPanelRows +
              fragment_row(lane_index(), i),
          WarpWeights::sums_for(sums, which) + i % 2 * 2);
  }
}

TJ_DEVICE void apply_global_scale(const GlobalScale* scale, f32* sums) {
  const f32 factor = __fmul_rn(scale->multiplier, __fdividef(1, scale->divisor));
#pragma unroll
  for (int slot = 0; slot < kSlabSlots; slot += 4) {
    sums[slot] = __fmul_rn(sums[slot], factor);
    sums[slot + 1] = __fmul_rn(sums[slot + 1], factor);
  }
}

TJ_DEVICE void consume(const Params& p, const PackedParams& q, const TensorMap& out_map) {
  constexpr bool kHasGlobalScales = kPacking.has_global_scales;
  const Consumer me;
  StageRing ring(p.stages);
  Epilogue epilogue(p, out_map);
  for (TileWalk walk(p); !walk.done(); walk.next()) {
    const OutputTile tile = settled(walk.tile());
    wait_for_previous_kernel();
    const TileFormula formula(p, tile);
    Sums sums;
    if constexpr (kHasGlobalScales) {
      for_each_global_scale(p, q, me, tile, sums,
                            [](const void* scale, f32*) { prefetch_into_l2(scale); });
    }
    sum_products(p, q, me, sums, ring);
    if (me.way > 0 || tile.is_empty()) continue;
    if constexpr (kHasGlobalScales) {
      for_each_global_scale(p, q, me, tile, sums, [](const GlobalScale* scale, f32* some) {
        apply_global_scale(scale, some);
      });
    }
    formula.apply(sums);
    epilogue.store(tile, sums[0]);
  }
  epilogue.finish();
}

TJ_DEVICE void run_gemm(const Params& p, const PackedParams& q, const PackedMaps& maps) {
  const u32 warp = warp_index();
  if (warp == Warps::consumers) set_up_stages(p, maps);
  wait_for_set_up(p);

  if (warp < Warps::consumers) {
    if constexpr (Warps::lends_registers) raise_registers_to<Warps::consumer_registers>();
    consume(p, q, maps.out);
  } else {
    if constexpr (Warps::lends_registers) lower_registers_to<Warps::producer_registers>();
    if (warp < Warps::consumers + Warps::producers) produce(p, q, maps);
  }
}
