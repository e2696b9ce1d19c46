#pragma once

// A normalising kernel's argument. The host includes this file too.

#include "quantize/params.cuh"

// A row stays in registers. Each of its threads holds a few segments of it.
constexpr int kNormColumns = 8;
constexpr int kNormSegments = 4;

struct NormParams {
  BatchedRows in;
  BatchedRows out;
  BatchedRows residual;
  BatchedRows sums;
  BatchedRows scales;
  const void* weight;
  const void* bias;
  long long scale_stride;
  long long batch;
  long long rows;
  int columns;

  // The threads of one row: 16 or 32, or else the whole block. It depends only on `columns`.
  int width;

  float epsilon;
  bool scales_are_powers_of_two;
  bool releases_early;
};
