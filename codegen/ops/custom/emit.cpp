#include "codegen/ops/custom/emit.hpp"

#include <algorithm>
#include <utility>

namespace tilejit::custom {
namespace {

using Kind = Parameter::Kind;

std::string type_of(const Parameter& parameter) {
  const std::string_view dtype = name_of(parameter.dtype);
  switch (parameter.kind) {
    case Kind::matrix:
      return fmt::format("Window<{}>", dtype);
    case Kind::pointer:
      return fmt::format("{}*", dtype);
    case Kind::scalar:
      return std::string(dtype);
    case Kind::tma_load:
      return fmt::format("const __grid_constant__ LoadMap<{}>", spec_name(parameter.tile));
    case Kind::tma_store:
      return fmt::format("const __grid_constant__ StoreMap<{}>", spec_name(parameter.tile));
    case Kind::tensor_map:
      break;
  }
  return "const __grid_constant__ TensorMap";
}

/// The code of a parameter's type, as templates/custom/signature.cuh computes it.
int signature_code(const Parameter& parameter) {
  if (parameter.kind == Kind::pointer) return 1008;
  if (parameter.kind == Kind::matrix) return 24;
  if (parameter.kind != Kind::scalar) return sizeof(TensorMap);
  const int size = size_of(parameter.dtype);
  if (builtin_name_of(parameter.dtype).empty()) return size;
  return size + (is_integer(parameter.dtype) ? 3000 : 2000);
}

void emit_constants(SourceWriter& out, const Custom& kernel) {
  for (const auto& [name, value] : kernel.constants) {
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      out.line("constexpr {} {} = {};", std::in_range<int>(*integer) ? "int" : "long long", name,
               *integer);
    } else {
      out.line("constexpr float {} = {:.17e};", name, std::get<double>(value));
    }
  }
}

void emit_wrapped_body(SourceWriter& out, const Custom& kernel, const Header& body) {
  out.line(R"(extern "C" __global__ void __launch_bounds__({}) {}()", kernel.threads, kernel.name);
  for (const Parameter& parameter : kernel.parameters) {
    out.line("    {} {}{}", type_of(parameter), parameter.name,
             &parameter == &kernel.parameters.back() ? "" : ",");
  }
  out.line(") {{\n  set_up_tiles();");
  out.user_code(body.name, body.text);
  out.line("}}");
}

/// Emits compile-time checks that the user's kernel has the declared parameters. A launch passes
/// raw bytes, so a mismatch would otherwise go unnoticed.
void emit_signature_checks(SourceWriter& out, const Custom& kernel) {
  out.include("custom/signature.cuh");
  out.line(
      R"(static_assert(tilejit_signature::Of<decltype({0})>::count == {1}, "{0} must take the {1} parameters declared for it");)",
      kernel.name, kernel.parameters.size());
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    out.line(
        R"(static_assert(tilejit_signature::has<decltype({}), {}, {}>, "parameter {} is declared as {} {}");)",
        kernel.name, i, signature_code(parameter), i + 1, type_of(parameter), parameter.name);
  }
}

/// Plain source gets only the helpers that its options call for. The templates that define them go
/// into a namespace, since their other names could clash with the user's.
void emit_plain_helpers(SourceWriter& out) {
  out.line("namespace tilejit_hidden {{");
  out.include("ptx/overlap.cuh");
  out.line("}}  // namespace tilejit_hidden");
  out.include("custom/plain.cuh");
}

}  // namespace

KernelSource emit(const Custom& kernel, const Tiles& tiles, const Program& program) {
  const auto has_kind = [&](Kind kind) {
    return std::ranges::count(kernel.parameters, kind, &Parameter::kind) > 0;
  };
  const bool has_body = !kernel.body.empty() || !kernel.body_file.empty();
  SourceWriter out;
  out.line("// {}, with {} bytes of dynamic shared memory.", kernel.name, tiles.shared_bytes());
  if (has_body || !kernel.tiles.empty() || has_kind(Kind::matrix)) {
    tiles.emit(out);
  } else if (kernel.overlap || kernel.shared_bytes > 0) {
    emit_plain_helpers(out);
  }
  if (has_body && has_kind(Kind::tensor_map)) out.include("ptx/tma.cuh");
  emit_constants(out, kernel);
  out.user_code(program.source.name, program.source.text);
  if (has_body) {
    emit_wrapped_body(out, kernel, program.body);
  } else {
    emit_signature_checks(out, kernel);
  }
  return {kernel.name, std::move(out).finish(), static_cast<int>(tiles.shared_bytes()),
          program.headers};
}

}  // namespace tilejit::custom
