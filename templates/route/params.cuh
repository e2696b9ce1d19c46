#pragma once

// A routing kernel's argument. The host includes this file too.

constexpr int kRouteWarps = 4;  // Each takes a token.
constexpr int kMostRoutedExperts = 1024;

struct RouteParams {
  const void* logits;
  const void* bias;
  void* ids;
  float* weights;
  long long logit_pitch;
  long long id_pitch;
  long long weight_pitch;
  long long tokens;
  int experts;
  int top_k;
  int groups;
  int top_groups;
  float scale;
  bool renormalizes;
  bool bias_is_f32;
  bool ids_are_i64;
  bool releases_early;
};
