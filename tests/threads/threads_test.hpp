#pragma once

// These tests are built with ThreadSanitizer, together with the code that threads share.

#include <dlfcn.h>

#include <array>
#include <thread>

#include <gtest/gtest.h>

#include "runtime/nvrtc.hpp"
#include "verify/scratch.hpp"

namespace tilejit {

/// The real NVRTC and driver are not instrumented, so the sanitizer would misread their threads.
class Threads : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    // NOLINTBEGIN(concurrency-mt-unsafe): there are no other threads yet.
    setenv("TILEJIT_NVRTC", TILEJIT_MOCKS "/libmock_nvrtc.so", 1);
    setenv("MOCK_NVRTC_VERSION", "13000", 1);
    setenv("MOCK_DRIVER_VERSION", "13000", 1);
    setenv("MOCK_QUIET", "1", 1);
    // NOLINTEND(concurrency-mt-unsafe)
    Nvrtc::get();
    ASSERT_NE(dlopen(TILEJIT_MOCKS "/libcuda.so.1", RTLD_NOW), nullptr);
  }

  template <class Work>
  static void on_eight_threads(Work work) {
    std::array<std::jthread, 8> threads;
    for (int i = 0; i < std::ssize(threads); ++i) threads.at(i) = std::jthread(work, i);
  }

  verify::ScratchFolder folder_;
};

}  // namespace tilejit
