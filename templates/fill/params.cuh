#pragma once

// A fill kernel's arguments. The host includes this file too.

#include "copy/params.cuh"

struct FillParams {
  CopyParams walk;  // Describes the fill as a copy whose source offsets are the elements' indices.
  unsigned long long seed;

  // Uniform integers: the minimum and the span. Uniform reals: the two ends. Normal: the mean and
  // the standard deviation. Reals are f64 for f64, and f32 otherwise. Cyclic: n. Constant: the
  // element.
  unsigned long long first[2];
  unsigned long long second[2];
  bool is_packed;
};
