#pragma once

// The first attention kernel: a persistent block of one or two consumer warpgroups and a producer.

#include "attention/consumer.cuh"
#include "attention/producer.cuh"

TJ_DEVICE void attend(const AttentionParams& p) {
  init_rings();
  if (warp_index() >= kConsumerWarps) {
    keep_producers_registers();
    take_turn(/*releases_early=*/false);  // The merging kernel relies on that.
    Producer(p).run();
  } else {
    take_consumers_registers();
    if (warp_index() + kGroupThreads / 32 >= kConsumerWarps) prefetch_first_span(p);
    take_turn(/*releases_early=*/false);
    Consumer(p).run();
  }
}
