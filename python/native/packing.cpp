// What Python needs to know of a checkpoint's format, in order to find and join its tensors.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include "codegen/base/codec.hpp"
#include "codegen/ops/pack/checkpoints.hpp"
#include "models/formats.hpp"
#include "python/native/bindings.hpp"

namespace tilejit::python {
namespace {

struct StoredFormat {
  std::string_view name;
  std::string_view checkpoint;
  int bits;
  std::pair<int, int> scale_block;
  bool has_zero_points;
  bool has_global_scale;
  std::pair<int, int> codes_in_element;
  bool is_transposed;
  bool is_grouped;
  unsigned zero_point_bias;
};

StoredFormat stored_format(std::string_view config, std::string_view module) {
  const model::Quantisation stated = model::read_packed_format(config, module);
  const Format& format = *stated.weights;
  const pack::Convention& convention = pack::convention_of(stated.checkpoint, format);
  const int in_element = 8 * size_of(convention.codes.dtype) / format.element.bits;
  const int rows = convention.codes.along == pack::StoredMatrix::rows ? in_element : 1;
  return {.name = format.name,
          .checkpoint = name_of(stated.checkpoint),
          .bits = format.element.bits,
          .scale_block = {format.block.rows, format.block.columns},
          .has_zero_points = format.has_zero_points,
          .has_global_scale = format.has_global_scale,
          .codes_in_element = {rows, in_element / rows},
          .is_transposed = convention.codes.is_transposed,
          .is_grouped = convention.codes_are_grouped,
          .zero_point_bias = convention.zero_points ? convention.zero_points->bias : 0};
}

}  // namespace

void bind_packing(nanobind::module_& module) {
  nanobind::class_<StoredFormat>(module, "StoredFormat")
      .def_static("from_config", stored_format)
      .def_ro("name", &StoredFormat::name)
      .def_ro("checkpoint", &StoredFormat::checkpoint)
      .def_ro("bits", &StoredFormat::bits)
      .def_ro("scale_block", &StoredFormat::scale_block)
      .def_ro("has_zero_points", &StoredFormat::has_zero_points)
      .def_ro("has_global_scale", &StoredFormat::has_global_scale)
      .def_ro("codes_in_element", &StoredFormat::codes_in_element)
      .def_ro("is_transposed", &StoredFormat::is_transposed)
      .def_ro("is_grouped", &StoredFormat::is_grouped)
      .def_ro("zero_point_bias", &StoredFormat::zero_point_bias);
  module.def("packed_bytes",
             [](std::string_view format, std::string_view dtype, int64_t n, int64_t k) {
               return packed_bytes(format, parse_dtype(dtype), n, k);
             });
  module.def("dtype_named", [](std::string_view name) { return name_of(parse_dtype(name)); });
}

}  // namespace tilejit::python
