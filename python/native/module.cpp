#include <array>
#include <stdexcept>

#include <nanobind/stl/vector.h>

#include "cli/command_line.hpp"
#include "python/native/bindings.hpp"
#include "runtime/exit_guard.hpp"
#include "tilejit/error.hpp"

namespace tilejit::python {
namespace {

namespace nb = nanobind;

void raise_in_python(const std::exception_ptr& thrown, void* type) {
  constexpr std::array kCodes = {"invalid_argument", "unavailable", "compile_failed",
                                 "driver_failed", "not_cached"};
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A path or a user's source may put any bytes into a message.
    const nb::object message =
        nb::bytes(error.what()).attr("decode")(nb::arg("errors") = "backslashreplace");
    const nb::object raised = nb::handle(static_cast<PyObject*>(type))(message);
    raised.attr("code") = kCodes.at(static_cast<size_t>(error.code()) - 1);
    PyErr_SetObject(static_cast<PyObject*>(type), raised.ptr());
  }
}

void bind_error(nb::module_& module) {
  PyObject* type = PyErr_NewExceptionWithDoc(
      "tilejit.Error",
      "What tilejit raises. `code` is \"invalid_argument\", \"unavailable\", \"compile_failed\", "
      "\"driver_failed\" or \"not_cached\".",
      PyExc_RuntimeError, nullptr);
  nb::handle(type).attr("code") = "invalid_argument";
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(raise_in_python, type);
}

int run_command_line(const std::vector<nb::bytes>& words) {
  std::vector<const char*> argv = {"tilejit"};
  for (const nb::bytes& word : words) argv.push_back(word.c_str());
  return cli::run_command_line(static_cast<int>(argv.size()), argv.data());
}

}  // namespace
}  // namespace tilejit::python

NB_MODULE(_native, module) {  // NOLINT
  // The default runtime lives as long as the interpreter.
  nanobind::set_leak_warnings(false);
  // This runs after all Python code, including `atexit` handlers, and before the C library's exit.
  if (Py_AtExit(tilejit::ExitGuard::close) != 0)
    throw std::runtime_error("Python has no room for another exit function (Py_AtExit)");
  module.attr("version") = TILEJIT_VERSION;
  module.def("run_command_line", tilejit::python::run_command_line);
  tilejit::python::bind_error(module);
  tilejit::python::bind_runtime(module);
  tilejit::python::bind_packing(module);
  tilejit::python::bind_layouts(module);
}
