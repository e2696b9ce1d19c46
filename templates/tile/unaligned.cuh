#pragma once

#include "tile/run.cuh"

// Reads 16 bytes from any address, or as many as are left of a line, followed by zeros. They lie
// within five aligned words. It has no loop or branch, so the loads of several calls can overlap.
TJ_DEVICE Words<16> load_unaligned(const char* from, i64 left) {
  const int skipped = reinterpret_cast<u64>(from) % 4;
  const auto* bytes = reinterpret_cast<const u8*>(from - skipped);
  const int end = left > 0 ? int(min(left + skipped, i64{20})) : 0;
  const int whole = end / 4;
  u32 words[5];
  u32 last[3];  // The bytes of a word that the line ends in.
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = i < whole ? reinterpret_cast<const u32*>(bytes)[i] : 0;
#pragma unroll
  for (int i = 0; i < 3; ++i) last[i] = i < end % 4 ? bytes[4 * whole + i] : 0;
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] |= i == whole ? last[0] | last[1] << 8 | last[2] << 16 : 0;
  Words<16> run;
#pragma unroll
  for (int i = 0; i < 4; ++i) run.words[i] = __funnelshift_r(words[i], words[i + 1], 8 * skipped);
  return run;
}
