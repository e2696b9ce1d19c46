#pragma once

// The arguments of the kernel that copies operands into a workspace. The host includes this file
// too.

constexpr int kMostConformed = 8;
constexpr int kConformedBytes = 16;  // What a thread copies of a line at a time.

// One operand, as a batch of matrices whose rows are its lines. The copy's rows are contiguous.
struct ConformJob {
  enum class Kind : int {
    bytes,  // The distances count bytes, and the source's rows are contiguous too.
    bf16_to_f32,
    f16_to_f32,
    i32_to_i32,
    i64_to_i32,  // Values outside the range of i32 are clamped.
  };

  Kind kind;
  const void* from;
  void* to;
  long long batch;
  long long rows;
  long long columns;
  long long from_strides[3];
  long long to_pitch;
};

struct ConformParams {
  int count;
  ConformJob jobs[kMostConformed];
};
