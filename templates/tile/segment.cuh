#pragma once

#include "tile/run.cuh"

// A segment is the `Length` consecutive elements of a row that one thread handles at a time. It may
// start at any address, and the row may end inside it. If it is whole and aligned, it is moved up
// to 16 bytes at a time. `left` is the number of elements from its start to the end of the row.
//
// With `IsAligned`, the host has made sure that every segment is aligned, and is whole or else lies
// past the row's end. That saves most of the code.
template <class T, int Length, bool IsAligned = false>
class Segment {
 public:
  // Elements past the end of the row are read as zero.
  TJ_DEVICE void load(const T* from, i64 left) {
    if (is_whole(from, left)) {
      runs_ = *reinterpret_cast<const Runs*>(from);
      return;
    }
    Elements<T, Length> elements;
#pragma unroll
    for (int i = 0; i < Length; ++i) elements.at[i] = !IsAligned && i < left ? from[i] : T{};
    runs_ = bit_cast<Runs>(elements);
  }

  TJ_DEVICE void load_whole(const T* from) { runs_ = *reinterpret_cast<const Runs*>(from); }

  TJ_DEVICE void store(T* to, i64 left) const {
    if (is_whole(to, left)) {
      *reinterpret_cast<Runs*>(to) = runs_;
      return;
    }
    const auto elements = bit_cast<Elements<T, Length>>(runs_);
#pragma unroll
    for (int i = 0; i < Length; ++i) {
      if (!IsAligned && i < left) to[i] = elements.at[i];
    }
  }

  TJ_DEVICE f32 operator[](int i) const {
    return convert<f32>(bit_cast<Elements<T, Length>>(runs_).at[i]);
  }

  TJ_DEVICE static Segment rounded(const f32 (&values)[Length]) {
    Segment segment;
#pragma unroll
    for (int i = 0; i < Length / kRun; ++i)
      segment.runs_.at[i] = pack_run<T, kRun>(values + i * kRun);
    return segment;
  }

 private:
  static constexpr int kRun = run_length<T, Length>;
  using Runs = Elements<Run<T, kRun>, Length / kRun>;

  TJ_DEVICE static bool is_whole(const T* start, i64 left) {
    return left >= Length && (IsAligned || reinterpret_cast<u64>(start) % (kRun * sizeof(T)) == 0);
  }

  Runs runs_;
};
