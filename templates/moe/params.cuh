#pragma once

// The arguments of the kernels that route tokens. The host includes this file too.
//
// A slot is one of a token's choices of expert, numbered token × top_k + choice. Its place is its
// row once the slots are sorted by expert.

[[maybe_unused]] constexpr int kNoPlace = -1;  // The place of a slot that is skipped.

// With up to this many slots, each block of the gather sorts them itself, which saves a launch.
[[maybe_unused]] constexpr int kFewSlots = 128;

// The columns of a 16-bit result that a thread handles at a time.
[[maybe_unused]] constexpr int kRunColumns = 8;

struct ExpertIds {
  const void* data;
  bool are_wide;
  int experts;
};

struct GatherParams {
  const void* tokens;
  long long token_pitch;
  void* rows;
  long long row_pitch;
  float* scales;  // Column-major, for FP8 rows.
  long long scale_pitch;
  bool scales_are_powers_of_two;

  ExpertIds ids;
  const int* order;  // The slot at each place, or null if the gather is to sort them.
  int* offsets;      // Each expert's first place, and then the number of slots that have an expert.
  int* places;
  int slots;
  int top_k;
  int hidden;
};

struct CombineParams {
  const void* products;  // Each row is aligned and padded to 16 bytes.
  long long product_pitch;
  void* out;
  long long out_pitch;
  const float* weights;
  long long weight_pitch;
  long long weight_stride;

  ExpertIds ids;
  const int* places;  // Null if the slots were not sorted, and each is its own place.
  int tokens;
  int top_k;
  int hidden;
};
