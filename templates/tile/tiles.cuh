#pragma once

// Typed tiles, and the loads and stores between them. docs/kernels.md is the manual of this file.

#include "tile/global_access.cuh"

// This thread's share of a tile. It starts as zeros.
template <class Spec, class T>
struct Registers {
  static constexpr int rows = Spec::rows, columns = Spec::columns, slots = Spec::slots;

  T values[slots] = {};

  TJ_DEVICE T& operator[](int slot) { return values[slot]; }
  TJ_DEVICE const T& operator[](int slot) const { return values[slot]; }
  TJ_DEVICE T* begin() { return values; }
  TJ_DEVICE T* end() { return values + slots; }

  static TJ_DEVICE int row(int slot) { return Spec::row(thread_in<Spec>(), slot); }
  static TJ_DEVICE int column(int slot) { return Spec::column(thread_in<Spec>(), slot); }
};

// One copy of a shared tile. Uses are numbered from 0, and take the copies in turn.
template <class Spec>
struct Shared {
  using Element = typename Spec::Element;
  static constexpr int rows = Spec::rows, columns = Spec::columns, copies = Spec::copies;

  u32 use = 0;

  // From the start of dynamic shared memory.
  TJ_DEVICE u32 start() const { return Spec::start + use % copies * Spec::pitch; }

  TJ_DEVICE Element& operator()(int row, int column) const {
    return *shared_pointer<Element>(start() + Spec::offset(row, column));
  }
};

template <class Spec, class Value, class T>
TJ_DEVICE void load(Registers<Spec, Value>& to, const Window<T>& from) {
  load_slots<Spec>(to.values, Window<const T>{from.first, from.pitch, from.rows, from.columns});
}

template <class Spec, class Value, class T>
TJ_DEVICE void store(const Window<T>& to, const Registers<Spec, Value>& from) {
  store_slots<Spec>(to, from.values);
}

// The longest run that a register tile and a shared tile have in common, along rows or columns.
template <class Spec, class Tile>
constexpr int common_run = run_length<typename Tile::Element, Spec::run_across, Tile::run_across> *
                           run_length<typename Tile::Element, Spec::run_down, Tile::run_down>;

template <class Spec, class Value, class Tile>
TJ_DEVICE void load(Registers<Spec, Value>& to, Shared<Tile> from) {
  static_assert(Spec::rows <= Tile::rows && Spec::columns <= Tile::columns,
                "the shared tile is too small");
  using T = typename Tile::Element;
  constexpr int kLength = common_run<Spec, Tile>;
#pragma unroll
  for (int slot = 0; slot < Spec::slots; slot += kLength) {
    unpack_run<T, kLength>(to.values + slot,
                           reinterpret_cast<Run<T, kLength>&>(from(to.row(slot), to.column(slot))));
  }
}

template <class Spec, class Value, class Tile>
TJ_DEVICE void store(Shared<Tile> to, const Registers<Spec, Value>& from) {
  static_assert(Spec::rows <= Tile::rows && Spec::columns <= Tile::columns,
                "the shared tile is too small");
  using T = typename Tile::Element;
  constexpr int kLength = common_run<Spec, Tile>;
#pragma unroll
  for (int slot = 0; slot < Spec::slots; slot += kLength) {
    reinterpret_cast<Run<T, kLength>&>(to(from.row(slot), from.column(slot))) =
        pack_run<T, kLength>(from.values + slot);
  }
}

// Between a register tile and a slice of it. No element changes thread.
template <class Part, class To, class From>
TJ_DEVICE void load(Registers<Part, To>& to, const Registers<typename Part::Whole, From>& from) {
#pragma unroll
  for (int slot = 0; slot < Part::slots; ++slot)
    to[slot] = convert<To>(from[Part::whole_slot(slot)]);
}

template <class Part, class To, class From>
TJ_DEVICE void store(Registers<typename Part::Whole, To>& to, const Registers<Part, From>& from) {
#pragma unroll
  for (int slot = 0; slot < Part::slots; ++slot)
    to[Part::whole_slot(slot)] = convert<To>(from[slot]);
}

// The same elements in the same threads, with rows and columns swapped.
template <class Spec>
struct Transposed {
  static constexpr int threads = Spec::threads, slots = Spec::slots;
  static constexpr int rows = Spec::columns, columns = Spec::rows;
  static constexpr int run_down = Spec::run_across, run_across = Spec::run_down;
  static TJ_DEVICE u32 row(u32 thread, u32 slot) { return Spec::column(thread, slot); }
  static TJ_DEVICE u32 column(u32 thread, u32 slot) { return Spec::row(thread, slot); }
};

template <class Spec, class T>
TJ_DEVICE Registers<Transposed<Spec>, T> transposed(const Registers<Spec, T>& tile) {
  return bit_cast<Registers<Transposed<Spec>, T>>(tile);
}
