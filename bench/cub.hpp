#pragma once

// CUB, which only nvcc compiles. Each call with a null workspace only sets `bytes`.

#include <cstddef>
#include <cstdint>

struct CUstream_st;

namespace tilejit::bench {

void cub_inclusive_sum(void* workspace, size_t& bytes, const void* in, void* out, int length,
                       bool is_float, CUstream_st* stream);

void cub_sort_pairs(void* workspace, size_t& bytes, const void* keys, void* out_keys,
                    const void* values, void* out_values, int length, int bits,
                    CUstream_st* stream);

}  // namespace tilejit::bench
