#pragma once

#include "tile/run.cuh"

// Reads 16 bytes from any address, or as many as are left of a line, followed by zeros.
TJ_DEVICE Words<16> load_unaligned(const char* from, i64 left) {
  Words<16> run = {};
  if (left < 20) {
#pragma unroll 1
    for (int i = min(int(left), 16) - 1; i >= 0; --i) {
#pragma unroll
      for (int j = 3; j > 0; --j) run.words[j] = run.words[j] << 8 | run.words[j - 1] >> 24;
      run.words[0] = run.words[0] << 8 | u8(from[i]);
    }
    return run;
  }
  // They lie within five aligned words.
  const u32 skipped = reinterpret_cast<u64>(from) % 4;
  u32 words[5];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = reinterpret_cast<const u32*>(from - skipped)[i];
#pragma unroll
  for (int i = 0; i < 4; ++i) run.words[i] = __funnelshift_r(words[i], words[i + 1], 8 * skipped);
  return run;
}
