#include "codegen/custom/statement.hpp"

#include <array>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "codegen/fields.hpp"
#include "codegen/layout/spec_json.hpp"
#include "codegen/refuse.hpp"

namespace tilejit::custom {
namespace {

using Kind = Parameter::Kind;

// In the order of the enum.
constexpr std::array<std::string_view, 6> kKinds = {"matrix",   "pointer",   "scalar",
                                                    "tma_load", "tma_store", "tensor_map"};

TileSpec read_tile(const Json& spec, int threads) {
  if (spec.contains("shared")) {
    const Fields fields(spec, "shared tile", {"shared", "dtype", "major", "copies"});
    const DType dtype = fields.dtype("dtype");
    const bool is_layout = spec["shared"].is_string();
    if (is_layout && fields.has("major"))
      fields.reject("major", "left out, since the layout gives it");
    return SharedSpec{is_layout ? SharedTile(dtype, parse_swizzled_layout(fields.text("shared")))
                                : SharedTile::swizzled(dtype, MatrixCoord(fields.coord("shared")),
                                                       fields.major("major")),
                      fields.small_integer("copies", 1)};
  }
  if (spec.contains("slice")) {
    const Fields fields(spec, "slice", {"slice", "begin", "end"});
    return SliceSpec{fields.text("slice"), fields.coord("begin"), fields.coord("end")};
  }
  if (spec.contains("wgmma")) {
    const Fields fields(spec, "wgmma", {"wgmma"});
    const Json names = fields.list("wgmma");
    if (names.size() != 2 || !names[0].is_string() || !names[1].is_string()) {
      fields.reject("wgmma", "the names of two shared tiles");
    }
    return WgmmaSpec{names[0], names[1]};
  }
  return read_distribution(spec, threads);
}

Json write_tile(const TileSpec& spec) {
  if (const auto* shared = std::get_if<SharedSpec>(&spec)) {
    return {{"shared", to_string(shared->tile)},
            {"dtype", name_of(shared->tile.dtype())},
            {"copies", shared->copies}};
  }
  if (const auto* slice = std::get_if<SliceSpec>(&spec)) {
    return {{"slice", slice->of}, {"begin", to_json(slice->begin)}, {"end", to_json(slice->end)}};
  }
  if (const auto* wgmma = std::get_if<WgmmaSpec>(&spec))
    return {{"wgmma", Json::array({wgmma->a, wgmma->b})}};
  return to_json(std::get<Distribution>(spec));
}

std::variant<int64_t, double> read_constant(const std::string& name, const Json& value) {
  if (value.is_number_float()) return value.get<double>();
  if (const auto integer = integer_of(value)) return *integer;
  double real = 0;
  if (!value.is_string() || llvm::StringRef(value.get<std::string>()).getAsDouble(real)) {
    refuse("custom: constant {} is {:.90}, but must be a number", quote(name), to_text(value));
  }
  return real;
}

Parameter read_parameter(const Json& spec) {
  const Fields any(spec, "custom: parameter", {"name", "kind", "dtype", "tile", "box", "swizzle"});
  Parameter parameter = {any.text("name"), static_cast<Kind>(any.choice("kind", kKinds))};
  const std::string owner = "custom: parameter " + quote(parameter.name);
  if (parameter.kind == Kind::tma_load || parameter.kind == Kind::tma_store) {
    parameter.tile = Fields(spec, owner, {"name", "kind", "tile"}).text("tile");
  } else if (parameter.kind == Kind::tensor_map) {
    const Fields fields(spec, owner, {"name", "kind", "dtype", "box", "swizzle"});
    parameter.dtype = fields.dtype("dtype");
    parameter.box = fields.coord("box");
    parameter.swizzle = fields.small_integer("swizzle", 0);
  } else {
    parameter.dtype = Fields(spec, owner, {"name", "kind", "dtype"}).dtype("dtype");
  }
  return parameter;
}

Json write_parameter(const Parameter& parameter) {
  Json spec = {{"name", parameter.name}, {"kind", kKinds.at(static_cast<size_t>(parameter.kind))}};
  if (parameter.kind == Kind::tma_load || parameter.kind == Kind::tma_store) {
    spec["tile"] = parameter.tile;
  } else {
    spec["dtype"] = name_of(parameter.dtype);
  }
  if (parameter.kind == Kind::tensor_map)
    spec.update({{"box", to_json(parameter.box)}, {"swizzle", parameter.swizzle}});
  return spec;
}

}  // namespace

Custom read_statement(const Json& object) {
  const Fields fields(
      object, "custom",
      {"op", "name", "threads", "tiles", "constants", "parameters", "body", "body_file", "source",
       "source_file", "include_dirs", "shared_bytes", "overlap"});
  Custom kernel = {.name = fields.text("name"),
                   .threads = fields.small_integer("threads", Custom().threads),
                   .body = fields.text("body", ""),
                   .body_file = fields.text("body_file", ""),
                   .source = fields.text("source", ""),
                   .source_file = fields.text("source_file", ""),
                   .shared_bytes = fields.small_integer("shared_bytes", 0),
                   .overlap = fields.flag("overlap")};
  const Json tiles = fields.object("tiles");
  for (const auto& tile : tiles.items()) {
    with_context("custom: tile " + quote(tile.key()), [&] {
      kernel.tiles.emplace(tile.key(), read_tile(tile.value(), kernel.threads));
    });
  }
  const Json constants = fields.object("constants");
  for (const auto& item : constants.items())
    kernel.constants[item.key()] = read_constant(item.key(), item.value());
  for (const Json& spec : fields.list("parameters"))
    kernel.parameters.push_back(read_parameter(spec));
  for (const Json& folder : fields.list("include_dirs")) {
    if (!folder.is_string()) fields.reject("include_dirs", "a list of paths");
    kernel.include_dirs.emplace_back(folder.get<std::string>());
  }
  return kernel;
}

Json write_statement(const Custom& kernel) {
  Json object = {{"op", "custom"}, {"name", kernel.name}, {"threads", kernel.threads}};
  for (const auto& [name, spec] : kernel.tiles) object["tiles"][name] = write_tile(spec);
  for (const auto& [name, value] : kernel.constants) {
    object["constants"][name] = std::visit([](auto number) { return Json(number); }, value);
  }
  for (const Parameter& parameter : kernel.parameters)
    object["parameters"].push_back(write_parameter(parameter));
  for (const auto& [key, text] : {std::pair{"body", kernel.body},
                                  {"body_file", kernel.body_file},
                                  {"source", kernel.source},
                                  {"source_file", kernel.source_file}}) {
    if (!text.empty()) object[key] = text;
  }
  for (const auto& folder : kernel.include_dirs) object["include_dirs"].push_back(folder.string());
  if (kernel.shared_bytes != 0) object["shared_bytes"] = kernel.shared_bytes;
  if (kernel.overlap) object["overlap"] = true;
  return object;
}

}  // namespace tilejit::custom
