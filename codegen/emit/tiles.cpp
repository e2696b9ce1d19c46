#include "codegen/emit/tiles.hpp"

#include <algorithm>
#include <vector>

#include <fmt/ranges.h>

#include "codegen/base/arithmetic.hpp"
#include "codegen/layout/modes.hpp"
#include "codegen/layout/tile_engines.hpp"

namespace tilejit {
namespace {

/// An expression for a layout of two modes, with one variable for each.
std::string sum_of_modes(const Layout& layout, std::string_view first, std::string_view second) {
  const std::string left = index_expression(layout.mode(0), first);
  std::string right = index_expression(layout.mode(1), second);
  if (left == "0") return right;
  return right == "0" ? left : left + " + " + right;
}

/// Lines of `pattern` applied to 0, 1, ... count - 1.
std::vector<std::string> numbered_lines(std::string_view pattern, int count, int per_line) {
  std::vector<std::string> lines;
  for (int i = 0; i < count; ++i) {
    if (i % per_line == 0) lines.emplace_back();
    lines.back() += (i % per_line == 0 ? "" : ", ") + fmt::format(fmt::runtime(pattern), i);
  }
  return lines;
}

int is_transposed(const SharedTile& tile) { return tma_box(tile).major == Major::column ? 1 : 0; }

void emit_members(SourceWriter& out, MatrixCoord runs, llvm::ArrayRef<std::string> members) {
  out.line("  static constexpr int run_down = {}, run_across = {};", runs.row(), runs.column());
  for (const std::string& member : members) out.line("  {}", member);
}

}  // namespace

std::string index_expression(const Layout& layout, std::string_view variable) {
  const Modes modes = flatten(coalesce(layout));
  std::vector<std::string> terms;
  int64_t faster = 1;
  for (const Mode& mode : modes) {
    std::string term(variable);
    if (faster > 1) term += fmt::format(" / {}", faster);
    if (&mode != &modes.back()) term += fmt::format(" % {}", mode.extent);
    if (mode.stride > 1) term += fmt::format(" * {}", mode.stride);
    if (mode.stride > 0) terms.push_back(term);
    faster *= mode.extent;
  }
  return terms.empty() ? "0" : fmt::format("{}", fmt::join(terms, " + "));
}

void emit_shared_tile(SourceWriter& out, std::string_view name, const SharedTile& tile,
                      llvm::ArrayRef<std::string> members) {
  const int size = size_of(tile.dtype());
  out.include("ptx/base.cuh");
  out.gap();
  out.line("// {} in shared memory.", to_string(tile));
  out.line("struct {} {{", name);
  out.line("  using Element = {};", name_of(tile.dtype()));
  out.line("  static constexpr int rows = {}, columns = {}, bytes = {};", tile.extents().row(),
           tile.extents().column(), tile.bytes());
  emit_members(out, runs_of(tile), members);
  out.line("  static TJ_DEVICE u32 offset(u32 row, u32 column) {{");
  out.line("    const u32 plain = {} * ({});", size, sum_of_modes(tile.layout(), "row", "column"));
  out.line("    return plain ^ (plain >> {} & {:#x});", tile.swizzle().shift(),
           tile.swizzle().mask() * size);
  out.line("  }}");
  out.line("}};");
}

std::string tma_members(const SharedTile& tile) {
  const TmaBox box = tma_box(tile);
  return fmt::format(
      "static constexpr bool row_major = {};\n  static constexpr int box_width = {}, box_lines = "
      "{};",
      box.major == Major::row, box.width, box.lines);
}

std::string wgmma_members(const SharedTile& tile) {
  return fmt::format("static constexpr u64 descriptor = {:#018x};", wgmma_descriptor(tile).bits());
}

std::string placement_members(const SharedTile& tile, int start, int copies) {
  return fmt::format("static constexpr int start = {}, copies = {}, pitch = {};", start, copies,
                     round_up(tile.bytes(), alignment_of(tile)));
}

int alignment_of(const SharedTile& tile) { return 128 << std::min(tile.swizzle().bits(), 3); }

void emit_index_map(SourceWriter& out, std::string_view name, const IndexMap& map,
                    llvm::ArrayRef<std::string> members, std::string_view base) {
  const MatrixCoord end = map.origin + MatrixCoord(map.row.cosize(), map.column.cosize());
  out.include("ptx/base.cuh");
  out.gap();
  out.line("// (thread, slot) to row {} and column {}.", to_string(map.row), to_string(map.column));
  out.line("struct {}{}{} {{", name, base.empty() ? "" : " : ", base);
  out.line("  static constexpr int threads = {}, slots = {}, rows = {}, columns = {};",
           map.row.mode(0).size(), map.row.mode(1).size(), end.row(), end.column());
  emit_members(out, runs_of(map), members);
  for (const auto& [function, layout, origin] : {std::tuple{"row", map.row, map.origin.row()},
                                                 {"column", map.column, map.origin.column()}}) {
    out.line("  static TJ_DEVICE u32 {}(u32 thread, u32 slot) {{", function);
    out.line("    return {}{};", origin > 0 ? fmt::format("{} + ", origin) : "",
             sum_of_modes(layout, "thread", "slot"));
    out.line("  }}");
  }
  out.line("}};");
}

void emit_wgmma(SourceWriter& out, std::string_view name, const SharedTile& a, const SharedTile& b,
                int shares) {
  const auto n = static_cast<int>(b.extents().row()) / shares;
  const int slots = n / 2;
  // Only 16-bit operands may be transposed, and the instruction for others has no place to say so.
  const std::string transposes =
      size_of(a.dtype()) == 2 ? fmt::format(", {}, {}", is_transposed(a), is_transposed(b)) : "";
  out.include("ptx/base.cuh");
  out.gap();
  out.line(
      R"(struct {name} {{
  static constexpr int slots = {a}, depth = {depth};
  static TJ_DEVICE void issue(f32* d, u64 a, u64 b, bool accumulate) {{
    asm volatile(
        "{{\n"
        "  .reg .pred accumulate;\n"
        "  setp.ne.b32 accumulate, %{accumulate}, 0;\n"
        "  wgmma.mma_async.sync.aligned.m64n{n}k{depth}.f32.{a_type}.{b_type} {{"
        "    {registers}"
        "  }}, %{a}, %{b}, accumulate, 1, 1{transposes};\n"
        "}}"
        : {outputs}
        : "l"(a), "l"(b), "r"(accumulate ? 1 : 0));
  }}
}};)",
      fmt::arg("name", name), fmt::arg("n", n), fmt::arg("depth", 32 / size_of(a.dtype())),
      fmt::arg("a_type", name_of(a.dtype())), fmt::arg("b_type", name_of(b.dtype())),
      fmt::arg("registers", fmt::join(numbered_lines("%{}", slots, 14), ",\"\n        \"    ")),
      fmt::arg("outputs", fmt::join(numbered_lines("\"+f\"(d[{}])", slots, 6), ",\n          ")),
      fmt::arg("a", slots), fmt::arg("b", slots + 1), fmt::arg("accumulate", slots + 2),
      fmt::arg("transposes", transposes));
}

void emit_register_wgmma(SourceWriter& out, std::string_view name, const SharedTile& b,
                         int shares) {
  const auto n = static_cast<int>(b.extents().row()) / shares;
  const int slots = n / 2;
  out.include("ptx/base.cuh");
  out.gap();
  out.line(
      R"(struct {name} {{
  static constexpr int slots = {slots};
  static TJ_DEVICE void issue(f32* d, const u32* a, u64 b, bool accumulate = true) {{
    asm volatile(
        "{{\n"
        "  .reg .pred accumulate;\n"
        "  setp.ne.b32 accumulate, %{accumulate}, 0;\n"
        "  wgmma.mma_async.sync.aligned.m64n{n}k16.f32.{type}.{type} {{"
        "    {registers}"
        "  }}, {{%{a}}}, %{b}, accumulate, 1, 1, {transposed};\n"
        "}}"
        : {outputs}
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(accumulate ? 1 : 0));
  }}
}};)",
      fmt::arg("name", name), fmt::arg("n", n), fmt::arg("type", name_of(b.dtype())),
      fmt::arg("registers", fmt::join(numbered_lines("%{}", slots, 14), ",\"\n        \"    ")),
      fmt::arg("outputs", fmt::join(numbered_lines("\"+f\"(d[{}])", slots, 6), ",\n          ")),
      fmt::arg("a", fmt::format("{}, %{}, %{}, %{}", slots, slots + 1, slots + 2, slots + 3)),
      fmt::arg("b", slots + 4), fmt::arg("accumulate", slots + 5), fmt::arg("slots", slots),
      fmt::arg("transposed", is_transposed(b)));
}

}  // namespace tilejit
