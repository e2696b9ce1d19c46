#pragma once

// A rotary kernel's argument. The host includes this file too.

#include "heads/params.cuh"

constexpr int kRopeThreads = 128;
constexpr int kRopeColumns = 16;  // Of a head, that one thread has.
constexpr int kRopeHeads = 3;     // That one thread has.

struct Indices {
  const void* data;
  bool are_i64;
};

struct RopeParams {
  Heads q;
  Heads k;
  Heads v;
  CachedHeads keys;
  CachedHeads values;
  Indices positions;
  Indices slots;
  const void* cos;
  const void* sin;
  const void* q_weight;
  const void* k_weight;
  long long cos_pitch;
  long long sin_pitch;
  long long last_position;
  long long slot_count;
  int page_size;
  int tokens;

  // A token's heads are numbered through q, k and v. These are where each of them ends.
  int q_end;
  int k_end;
  int v_end;

  int head_size;
  int rotated;    // The columns of a head that are rotated.
  int log_lanes;  // Of the lanes that share a head.
  int parts;      // The blocks that share a token.
  float epsilon;
  bool angles_are_f32;
  bool releases_early;
};
