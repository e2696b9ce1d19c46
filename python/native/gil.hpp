#pragma once

// Once the interpreter is ending, Python makes a daemon thread exit as it takes the GIL, which C++
// frames turn into an abort. These guards park the thread instead, as Python itself does from 3.14.

#include <cxxabi.h>
#include <unistd.h>

#include <nanobind/nanobind.h>

namespace tilejit::python {

template <class Take>
void take_gil_or_park(Take take) {
  try {
    take();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased() {
    take_gil_or_park([&] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

class GilHeld {
 public:
  GilHeld() {
    take_gil_or_park([&] { state_ = PyGILState_Ensure(); });
  }
  GilHeld(const GilHeld&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;
  ~GilHeld() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

}  // namespace tilejit::python
