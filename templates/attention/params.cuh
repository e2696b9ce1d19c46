#pragma once

// The argument of both attention kernels. The host includes this file too.

#include "heads/params.cuh"

// A row is one head of one query, and a tile's rows share a head of the cache.
[[maybe_unused]] constexpr int kMostTileRows = 128;

// A sequence with up to this many spans is never split between blocks.
constexpr int kUnsplitSpans = 4;

// What is known of a row's logits over some keys. They are scaled so that 2 is the base.
struct alignas(8) Logits {
  float most;
  float total;  // The sum of 2^(logit − most).
};

struct AttentionParams {
  Heads q;
  Heads out;
  CachedHeads keys;
  CachedHeads values;
  const int* lengths;
  const int* starts;
  const int* padding;
  const int* page_table;
  long long table_pitch;
  const void* sinks;

  // A partial is the result of one span of one row of a split sequence.
  float* partial_sums;
  Logits* partial_logits;
  int most_partials;

  int blocks;  // Of the first kernel.
  int tokens;
  int sequences;
  int queries_each;  // If there are no `starts`.
  int kv_heads;
  int group;  // The heads of q for each of those.
  int pages;
  int page_size;
  int capacity;  // The slots of one sequence.

  // How far a key may be from a query that sees it.
  int behind;
  int ahead;

  float scale;
  float soft_cap;
  bool sinks_are_f32;
};
