#pragma once

// Moves a register tile, whose distribution is `Spec`, to or from a row-major window. Values are
// converted on the way. Elements outside the window read as zero, and are not written.

#include "tile/run.cuh"
#include "tile/window.cuh"

// If the block has more threads than the distribution, the extra threads repeat its pattern.
template <class Spec>
TJ_DEVICE u32 thread_in() {
  return threadIdx.x % Spec::threads;
}

// Whether each run is aligned, and wholly inside or wholly outside the window.
template <class Spec, int Length, class T>
TJ_DEVICE bool takes_runs(const Window<T>& window) {
  return Length == 1 || (window.is_aligned(Length * sizeof(T)) &&
                         (window.columns % Length == 0 || window.columns >= Spec::columns));
}

// Calls `visit(slot, address)` for every `Step`th slot of this thread that is inside the window.
template <class Spec, int Step, class T, class Visit>
TJ_DEVICE void for_each_inside(const Window<T>& window, Visit visit) {
  __builtin_assume(__isGlobal(window.first));
  // The map is linear, so each thread computes the address of its first element once, and the
  // others lie at compile-time offsets from it.
  const Window<T> mine =
      window.at(Spec::row(thread_in<Spec>(), 0), Spec::column(thread_in<Spec>(), 0));
#pragma unroll
  for (int slot = 0; slot < Spec::slots; slot += Step) {
    const int row = Spec::row(0, slot) - Spec::row(0, 0);
    const int column = Spec::column(0, slot) - Spec::column(0, 0);
    if (mine.holds(row, column)) visit(slot, mine.first + row * mine.pitch + column);
  }
}

// With `Whole`, the caller promises that every run is aligned and wholly inside or outside the
// window, so the element-by-element fallback is not compiled.
template <class Spec, bool Whole = false, class Value, class T>
TJ_DEVICE void load_slots(Value (&values)[Spec::slots], const Window<const T>& window) {
  constexpr int kLength = run_length<T, Spec::run_across>;
  Run<T, kLength> runs[Spec::slots / kLength] = {};
  if (Whole || takes_runs<Spec, kLength>(window)) {
    for_each_inside<Spec, kLength>(window, [&](int slot, const T* from) {
      runs[slot / kLength] = *reinterpret_cast<const Run<T, kLength>*>(from);
    });
  } else {
    T elements[Spec::slots] = {};
    for_each_inside<Spec, 1>(window, [&](int slot, const T* from) { elements[slot] = *from; });
    memcpy(runs, elements, sizeof(runs));
  }
#pragma unroll
  for (int slot = 0; slot < Spec::slots; slot += kLength) {
    unpack_run<T, kLength>(values + slot, runs[slot / kLength]);
  }
}

template <class Spec, bool Whole = false, class Value, class T>
TJ_DEVICE void store_slots(const Window<T>& window, const Value (&values)[Spec::slots]) {
  constexpr int kLength = run_length<T, Spec::run_across>;
  if (Whole || takes_runs<Spec, kLength>(window)) {
    for_each_inside<Spec, kLength>(window, [&](int slot, T* to) {
      *reinterpret_cast<Run<T, kLength>*>(to) = pack_run<T, kLength>(values + slot);
    });
  } else {
    for_each_inside<Spec, 1>(window, [&](int slot, T* to) { *to = convert<T>(values[slot]); });
  }
}
