#pragma once

#include <nanobind/nanobind.h>

namespace tilejit::python {

// python/tilejit/_native.pyi has the types of what these add.
void bind_runtime(nanobind::module_& module);
void bind_packing(nanobind::module_& module);
void bind_layouts(nanobind::module_& module);

}  // namespace tilejit::python
