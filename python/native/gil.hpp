#pragma once

// Once the interpreter is ending, Python makes a daemon thread exit as it takes the GIL, which C++
// frames turn into an abort. The code here parks the thread instead, as Python does from 3.14.

#include <cxxabi.h>
#include <unistd.h>

#include <nanobind/nanobind.h>

namespace tilejit::python {

[[noreturn]] inline void park() {
  for (;;) pause();
}

/// `take` must own no Python object, whose destructor would run without the GIL.
template <class Take>
auto take_gil_or_park(Take take) {
  try {
    return take();
  } catch (const abi::__forced_unwind&) {
    park();
  }
}

/// Calls Python code, which may let go of the GIL and take it again at any line.
inline nanobind::object call_python(const nanobind::object& function,
                                    const nanobind::tuple& arguments = {},
                                    nanobind::handle keywords = {}) {
  const PyObject* result = take_gil_or_park(
      [&] { return PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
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
    // A thread that Python does not know cannot be made known to an interpreter that has ended.
    if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) park();
    state_ = take_gil_or_park(PyGILState_Ensure);
  }
  GilHeld(const GilHeld&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;
  ~GilHeld() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

}  // namespace tilejit::python
