#pragma once

// A quantising kernel's arguments. The host includes this file too.

constexpr int kScaledColumns = 128;  // The columns that share one block scale.
[[maybe_unused]] constexpr int kSegmentColumns =
    16;  // The columns that a thread handles at a time.

// With row scales, a thread keeps this many segments in registers while the row's scale is found.
[[maybe_unused]] constexpr int kHeldSegments = 2;

struct BatchedRows {
  void* data;
  long long batch_stride;
  long long pitch;
};

struct QuantizeParams {
  BatchedRows in;
  BatchedRows out;
  BatchedRows scales;
  long long scale_stride;  // From one block of a row to the next.
  long long batch;
  long long rows;
  long long columns;
  bool scales_are_powers_of_two;
};
