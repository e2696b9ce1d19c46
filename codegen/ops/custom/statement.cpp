#include "codegen/ops/custom/statement.hpp"

#include <array>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "codegen/base/fields.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/layout/spec_json.hpp"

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
}  // namespace tilejit::custom

namespace tilejit {

CustomTiles Codec<CustomTiles>::read(const Fields& fields, std::string_view key) {
  const int threads = fields.small_integer("threads", Custom().threads);
  const Json object = fields.object(key);
  CustomTiles tiles;
  for (const auto& tile : object.items()) {
    with_context("custom: tile " + quote(tile.key()),
                 [&] { tiles.emplace(tile.key(), custom::read_tile(tile.value(), threads)); });
  }
  return tiles;
}

Json Codec<CustomTiles>::write(const CustomTiles& tiles) {
  Json object;
  for (const auto& [name, spec] : tiles) object[name] = custom::write_tile(spec);
  return object;
}

CustomConstants Codec<CustomConstants>::read(const Fields& fields, std::string_view key) {
  const Json object = fields.object(key);
  CustomConstants constants;
  for (const auto& item : object.items())
    constants[item.key()] = custom::read_constant(item.key(), item.value());
  return constants;
}

Json Codec<CustomConstants>::write(const CustomConstants& constants) {
  Json object;
  for (const auto& [name, value] : constants)
    object[name] = std::visit([](auto number) { return Json(number); }, value);
  return object;
}

CustomParameters Codec<CustomParameters>::read(const Fields& fields, std::string_view key) {
  CustomParameters parameters;
  for (const Json& spec : fields.list(key)) parameters.push_back(custom::read_parameter(spec));
  return parameters;
}

Json Codec<CustomParameters>::write(const CustomParameters& parameters) {
  Json list;
  for (const Parameter& parameter : parameters) list.push_back(custom::write_parameter(parameter));
  return list;
}

Paths Codec<Paths>::read(const Fields& fields, std::string_view key) {
  Paths paths;
  for (const Json& path : fields.list(key)) {
    if (!path.is_string()) fields.reject(key, "a list of paths");
    paths.emplace_back(path.get<std::string>());
  }
  return paths;
}

Json Codec<Paths>::write(const Paths& paths) { return paths; }

}  // namespace tilejit
