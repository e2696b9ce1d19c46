// Whatever may compile, load or log lets go of the GIL, which the callbacks take from any thread.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "models/layers.hpp"
#include "python/native/bindings.hpp"
#include "python/native/call.hpp"
#include "python/native/gil.hpp"
#include "runtime/cache_settings.hpp"
#include "runtime/context.hpp"
#include "runtime/parallel.hpp"

namespace tilejit::python {
namespace {

namespace fs = std::filesystem;
using Released = nb::call_guard<GilReleased>;
using Device = std::optional<int>;

template <class Work>
auto on_device(Device device, Work work) {
  std::optional<ContextScope> context;
  if (device) context.emplace(*device);
  return work();
}

std::vector<std::string> texts_of(const std::vector<Problem>& problems) {
  std::vector<std::string> texts;
  texts.reserve(problems.size());
  for (const Problem& problem : problems) texts.push_back(problem.json());
  return texts;
}

int raise_pending(void* error) {
  std::unique_ptr<nb::python_error>(static_cast<nb::python_error*>(error))->restore();
  return -1;
}

/// A log callback has nobody to raise to. But a signal's handler may run inside it, and that
/// interrupt or exit must not be lost, so it is raised when Python code next runs.
auto logging_to(nb::object log) {
  return [log = std::move(log)](LogLevel level, std::string_view message) {
    const GilHeld held;
    try {
      const nb::object text =
          nb::bytes(message.data(), message.size()).attr("decode")("utf-8", "backslashreplace");
      call_python(log, nb::make_tuple(static_cast<int>(level), text));
    } catch (nb::python_error& error) {
      if (error.matches(PyExc_Exception)) {
        error.discard_as_unraisable("tilejit's log callback");
      } else {
        Py_AddPendingCall(raise_pending, new nb::python_error(std::move(error)));
      }
    }
  };
}

/// `progress` is a function, or None.
Progress reporting_to(const nb::object& progress) {
  if (progress.is_none()) return {};
  return [&progress](int64_t done, int64_t total) {
    const GilHeld held;
    call_python(progress, nb::make_tuple(done, total));
  };
}

/// Runs the handlers of signals that have arrived, and raises what they or the log callback raised.
void raise_interrupt() {
  const GilHeld held;
  if (take_gil_or_park(Py_MakePendingCalls) != 0) throw nb::python_error();
}

/// The guard of work that may compile many kernels, which Ctrl-C ends between two of them.
struct InterruptibleGuard {
  GilReleased released{};
  InterruptScope scope{raise_interrupt};
};
using Interruptible = nb::call_guard<InterruptibleGuard>;

/// The problem's JSON with its paths made absolute, which means the same in any process.
std::string anchored_json(const Problem& problem) {
  std::error_code ignored;
  return Problem::from_json(problem.json(), fs::current_path(ignored)).json();
}

void make_runtime(Runtime* place, const fs::path& cache_dir, const std::string& target,
                  const std::vector<fs::path>& cache_layers, std::optional<int64_t> max_cache_bytes,
                  const std::optional<std::string>& on_miss, const fs::path& record,
                  const nb::object& log) {
  RuntimeOptions options = {.cache_dir = cache_dir,
                            .target = target,
                            .log = logging_to(log),
                            .cache_layers = cache_layers,
                            .max_cache_bytes = max_cache_bytes,
                            .record = record};
  if (on_miss) options.on_miss = parse_on_miss("on_miss", *on_miss);
  new (place) Runtime(options);
}

void bind_problems(nb::module_& module) {
  nb::class_<Problem>(module, "Problem")
      .def_static("from_json", [](std::string_view text) { return Problem::from_json(text); })
      .def_static("from_words",
                  [](const std::vector<std::string>& words) { return Problem::from_words(words); })
      .def("json", &Problem::json)
      .def("anchored_json", anchored_json);
  nb::class_<Manifest>(module, "Manifest")
      .def_static("from_json", [](std::string_view text) { return Manifest::from_json(text); })
      .def_static("from_file", &Manifest::from_file)
      .def_static(
          "from_model",
          [](const fs::path& path, int tp, int64_t max_tokens, std::string_view layout,
             bool weight_only, std::optional<std::string_view> dtype) {
            return Manifest::from_model(
                path, {tp, max_tokens, model::layout_named(layout), weight_only,
                       dtype ? std::optional(parse_dtype(*dtype)) : std::nullopt});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("json", &Manifest::json)
      .def_ro("problems", &Manifest::problems)
      .def_ro("refused", &Manifest::refused)
      .def_ro("notes", &Manifest::notes);
}

void bind_calls(nb::module_& module) {
  nb::class_<Plan<Operands>>(module, "Plan")
      .def(
          "prepare",
          [](const Plan<Operands>& plan, std::optional<std::pair<int64_t, int64_t>> sizes,
             Device device) {
            on_device(device, [&] {
              sizes ? plan.prepare({sizes->first, sizes->second}) : plan.prepare();
            });
          },
          nb::arg("sizes").none(), nb::arg("device").none(), Interruptible())
      .def("workspace_bytes", [](const Plan<Operands>& plan, const Call& call) {
        return plan.workspace_bytes(call.operands());
      });
  nb::class_<Call>(module, "Call")
      .def(nb::init<const nb::dict&, const nb::tuple&, std::optional<uintptr_t>>(),
           nb::arg("operands"), nb::arg("outputs"), nb::arg("stream").none())
      .def("has", &Call::has)
      .def_prop_ro("product", &Call::product)
      .def("dtype", [](const Call& call, std::string_view op,
                       std::string_view name) { return name_of(call.tensor(op, name).dtype()); })
      .def("shape",
           [](const Call& call, std::string_view op, std::string_view name) {
             const auto extents = call.tensor(op, name).extents();
             return std::vector(extents.begin(), extents.end());
           })
      .def("run",
           [](Call& call, const Plan<Operands>& plan, int sm_budget, bool overlap,
              bool constant_weights) { call.run(plan, {sm_budget, overlap, constant_weights}); })
      .def("gemm", [](Call& call, const Runtime& runtime, const std::string& epilogue,
                      const std::vector<std::string>& words, int sm_budget, bool overlap,
                      bool constant_weights) {
        call.gemm(runtime, epilogue, words, {sm_budget, overlap, constant_weights});
      });
}

}  // namespace

void bind_runtime(nb::module_& module) {
  bind_problems(module);
  bind_calls(module);
  nb::class_<Runtime>(module, "Runtime")
      .def("__init__", make_runtime, nb::arg("cache_dir"), nb::arg("target"),
           nb::arg("cache_layers"), nb::arg("max_cache_bytes").none(), nb::arg("on_miss").none(),
           nb::arg("record"), nb::arg("log"))
      .def("plan", &Runtime::plan<Problem>)
      .def(
          "warm",
          [](const Runtime& runtime, const Manifest& manifest, const nb::object& progress) {
            const auto [kernels, compiled, cached, seconds, failures] =
                runtime.warm(manifest, reporting_to(progress));
            return std::tuple{kernels, compiled, cached, seconds, failures};
          },
          nb::arg("manifest"), nb::arg("progress").none(), Interruptible())
      .def(
          "preload",
          [](const Runtime& runtime, const Manifest& manifest, Device device) {
            const PreloadReport report =
                on_device(device, [&] { return runtime.preload(manifest); });
            return std::pair{texts_of(report.missing), report.failures};
          },
          nb::arg("manifest"), nb::arg("device").none(), Interruptible())
      .def(
          "tune",
          [](const Runtime& runtime, const Manifest& manifest, double budget, int candidates,
             bool constant_weights, const nb::object& progress, Device device) {
            const auto [timed, improved, known, remaining, seconds, failures] =
                on_device(device, [&] {
                  return runtime.tune(manifest, {budget, candidates, constant_weights},
                                      reporting_to(progress));
                });
            return std::tuple{timed, improved, known, remaining, seconds, failures};
          },
          nb::arg("manifest"), nb::arg("seconds"), nb::arg("candidates"),
          nb::arg("constant_weights"), nb::arg("progress").none(), nb::arg("device").none(),
          Interruptible())
      .def("why_unsupported", &Runtime::why_unsupported, Released())
      .def("emit", &Runtime::emit, Released())
      .def("explain", &Runtime::explain, Released())
      .def("info", &Runtime::info, Released())
      .def("counters", [](const Runtime& runtime) {
        const auto [compiles, hits, loads, seconds] = runtime.counters();
        return std::tuple{compiles, hits, loads, seconds};
      });
}

}  // namespace tilejit::python
