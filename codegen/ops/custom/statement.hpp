#pragma once

// A user's kernel as JSON; docs/kernels.md gives the form.

#include "codegen/base/schema.hpp"
#include "tilejit/custom.hpp"

namespace tilejit {

using CustomTiles = decltype(Custom::tiles);
using CustomConstants = decltype(Custom::constants);
using CustomParameters = decltype(Custom::parameters);
using Paths = std::vector<std::filesystem::path>;

template <>
struct Codec<CustomTiles> {
  static CustomTiles read(const Fields& fields, std::string_view key);
  static Json write(const CustomTiles& tiles);
};

template <>
struct Codec<CustomConstants> {
  static CustomConstants read(const Fields& fields, std::string_view key);
  static Json write(const CustomConstants& constants);
};

template <>
struct Codec<CustomParameters> {
  static CustomParameters read(const Fields& fields, std::string_view key);
  static Json write(const CustomParameters& parameters);
};

template <>
struct Codec<Paths> {
  static Paths read(const Fields& fields, std::string_view key);
  static Json write(const Paths& paths);
};

template <>
struct Schema<Custom> : SchemaDefaults {
  static constexpr std::string_view kOp = "custom";

  static void list(auto& fields, auto& kernel) {
    auto& [name, threads, tiles, constants, parameters, body, body_file, source, source_file,
           include_dirs, shared_bytes, overlap] = kernel;
    const Custom usual;
    fields.required("name", name);
    fields.optional("threads", threads, usual.threads, Written::always);
    fields.optional("tiles", tiles, usual.tiles);
    fields.optional("constants", constants, usual.constants);
    fields.optional("parameters", parameters, usual.parameters);
    fields.optional("body", body, usual.body);
    fields.optional("body_file", body_file, usual.body_file);
    fields.optional("source", source, usual.source);
    fields.optional("source_file", source_file, usual.source_file);
    fields.optional("include_dirs", include_dirs, usual.include_dirs);
    fields.optional("shared_bytes", shared_bytes, usual.shared_bytes);
    fields.optional("overlap", overlap, usual.overlap);
  }
};

}  // namespace tilejit
