#pragma once

// A copy kernel's arguments. The host includes this file too.

// One dimension of the grid of units. Depending on the kernel, a unit is a run, an element or a
// tile. The steps from one unit to the next are in elements.
struct CopyDimension {
  long long extent;
  unsigned long long reciprocal;  // n / extent is the high word of 2n × this, shifted by `shift`.
  long long from_step;
  long long to_step;
  int shift;
};

struct CopyParams {
  const void* from;
  void* to;
  long long from_start;  // In elements, of the first unit.
  long long to_start;
  long long units;
  CopyDimension dimensions[8];  // Fastest first.
  int rank;

  // The number of elements along the first two dimensions. The last unit of each may be partial.
  long long lengths[2];

  // For a transpose: the distances between rows of each tensor.
  long long from_pitch;
  long long to_pitch;
};
