#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <nlohmann/json.hpp>

#include "codegen/layout/spec_json.hpp"
#include "python/native/bindings.hpp"

namespace tilejit::python {
namespace {

namespace nb = nanobind;
using Integers = std::vector<int64_t>;

Integers integers_in(const Coord& coord) { return {coord.begin(), coord.end()}; }

/// Tuples cross as text, which the parser holds to its limits.
void bind_layout(nb::module_& module) {
  nb::class_<Layout>(module, "Layout")
      .def_static("parse", parse_layout)
      .def("text", [](const Layout& layout) { return to_string(layout); })
      .def("size", &Layout::size)
      .def("cosize", &Layout::cosize)
      .def("index", [](const Layout& layout, std::string_view coordinate) {
        return layout(parse_int_tuple(coordinate));
      });
  module.def("coalesce", coalesce)
      .def("composition", composition)
      .def("complement", complement)
      .def("right_inverse", right_inverse)
      .def("left_inverse", left_inverse)
      .def("logical_divide", logical_divide)
      .def("logical_product", logical_product)
      .def("swizzle", [](int bits, int base, int shift, int64_t offset) {
        return Swizzle(bits, base, shift)(offset);
      });
}

void bind_distribution(nb::module_& module) {
  nb::class_<Distribution>(module, "Distribution")
      .def_static("from_json",
                  [](std::string_view text) { return read_distribution(parse_json(text)); })
      .def("json", [](const Distribution& tile) { return to_text(to_json(tile)); })
      .def("extents", [](const Distribution& tile) { return integers_in(tile.extents()); })
      .def("threads", &Distribution::threads)
      .def("slots", &Distribution::slots)
      .def("coordinate", [](const Distribution& tile, int64_t thread,
                            int64_t slot) { return integers_in(tile.coordinate(thread, slot)); })
      .def("layout", [](const Distribution& tile,
                        const Integers& strides) { return tile.layout(Coord(strides)); })
      .def("slice",
           [](const Distribution& tile, const Integers& begin, const Integers& end) {
             const Slice part = tile.slice(Coord(begin), Coord(end));
             return std::tuple{part.distribution, part.slots, part.window};
           })
      .def("shared_access",
           [](const Distribution& tile, std::string_view shared, std::string_view dtype) {
             const auto [vector, conflicts] =
                 shared_access(tile, {parse_dtype(dtype), parse_swizzled_layout(shared)});
             return std::tuple{vector, conflicts};
           });
}

}  // namespace

void bind_layouts(nb::module_& module) {
  bind_layout(module);
  bind_distribution(module);
  module.def("why_map_refused",
             [](std::string_view text) { return why_refused(read_tensor_map(parse_json(text))); });
}

}  // namespace tilejit::python
