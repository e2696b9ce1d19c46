// The commands on layouts, tile distributions and tensor maps.

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/tile_picture.hpp"
#include "codegen/base/fields.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/layout/spec_json.hpp"
#include "runtime/text_file.hpp"
#include "verify/report.hpp"

namespace tilejit::cli {
namespace {

using Words = std::span<const std::string>;

struct LayoutOperation {
  std::string_view name;
  std::string_view parameters;
  size_t fewest;
  size_t most;
  Json (*apply)(Words);
};

template <Layout (*kOperation)(const Layout&)>
Json on_plain(Words words) {
  return to_string(kOperation(parse_layout(words[0])));
}

/// For an operation that only renumbers the coordinates of its first layout, and so keeps a
/// swizzle.
template <Layout (*kOperation)(const Layout&, const Layout&)>
Json under_swizzle(Words words) {
  const auto [first, swizzle] = parse_swizzled_layout(words[0]);
  return to_string(SwizzledLayout{kOperation(first, parse_layout(words[1])), swizzle});
}

constexpr std::array<LayoutOperation, 10> kLayoutOperations = {{
    {"size", "LAYOUT", 1, 1,
     [](Words words) -> Json { return parse_swizzled_layout(words[0]).layout.size(); }},
    {"cosize", "LAYOUT", 1, 1, [](Words words) -> Json { return parse_layout(words[0]).cosize(); }},
    {"index", "LAYOUT COORDINATE", 2, 2,
     [](Words words) -> Json {
       return parse_swizzled_layout(words[0])(parse_int_tuple(words[1]));
     }},
    {"coalesce", "LAYOUT", 1, 1,
     [](Words words) -> Json {
       const auto [plain, swizzle] = parse_swizzled_layout(words[0]);
       return to_string(SwizzledLayout{coalesce(plain), swizzle});
     }},
    {"composition", "A B", 2, 2, under_swizzle<composition>},
    {"complement", "LAYOUT [SIZE]", 1, 2,
     [](Words words) -> Json {
       const int64_t size = words.size() > 1 ? parse_int_tuple(words[1]).value() : 1;
       return to_string(complement(parse_layout(words[0]), size));
     }},
    {"right_inverse", "LAYOUT", 1, 1, on_plain<right_inverse>},
    {"left_inverse", "LAYOUT", 1, 1, on_plain<left_inverse>},
    {"logical_divide", "A B", 2, 2, under_swizzle<logical_divide>},
    {"logical_product", "A B", 2, 2,
     [](Words words) -> Json {
       return to_string(logical_product(parse_layout(words[0]), parse_layout(words[1])));
     }},
}};

/// `spec` is JSON or the name of a file of it. A record with an "encoding" stands for that.
Distribution distribution_of(const std::string& spec) {
  const auto read = [](const std::string& text) {
    const Json value = parse_json(text);
    return read_distribution(value.contains("encoding") ? value["encoding"] : value);
  };
  if (llvm::StringRef(spec).ltrim().take_front() == "{") return read(spec);
  const std::string text = read_text_file(spec);
  return with_context(quote(spec), [&] { return read(text); });
}

SharedTile shared_tile_of(const std::string& text, const std::string& dtype, int rank) {
  SwizzledLayout shared = with_context("--shared", [&] { return parse_swizzled_layout(text); });
  if (rank == 1 && shared.layout.rank() == 1) {
    shared.layout = Layout::of_modes({Layout(1, 0), shared.layout});
  }
  return {with_context("--dtype", [&] { return parse_dtype(dtype); }), shared};
}

void write_svg(const Arguments& arguments, const std::string& svg) {
  if (std::error_code error; std::filesystem::equivalent(arguments.svg, arguments.input, error)) {
    refuse("--svg {} is the spec itself; name another file", quote(arguments.svg));
  }
  std::ofstream file(arguments.svg, std::ios::binary);
  file << svg;
  file.close();
  if (!file) refuse("cannot write {:?}: {}", arguments.svg, std::generic_category().message(errno));
}

/// Why one line of a file is no map that the driver accepts, if it is none.
std::optional<std::string> why_line_refused(std::string_view line, int number) {
  try {
    return why_refused(read_tensor_map(parse_json(line)));
  } catch (const Error& error) {
    // The JSON parser sees each line alone, and so calls it the first.
    const auto [before, after] = llvm::StringRef(error.what()).split("line 1, ");
    return fmt::format("line {}: {}{}", number, before.str(), after.str());
  }
}

}  // namespace

std::string layout_usage() {
  std::string usage = "Operations:";
  for (const LayoutOperation& operation : kLayoutOperations) {
    usage += fmt::format("\n  {} {}", operation.name, operation.parameters);
  }
  return usage;
}

int layout(const Arguments& arguments) {
  const std::string& name = arguments.words.front();
  const Words words = Words(arguments.words).subspan(1);
  const auto operation = std::ranges::find(kLayoutOperations, name, &LayoutOperation::name);
  if (operation == kLayoutOperations.end()) {
    throw WrongCall(fmt::format("layout: unknown operation {}. {}", quote(name), layout_usage()));
  }
  if (words.size() < operation->fewest || words.size() > operation->most) {
    throw WrongCall(fmt::format("layout {} takes {}, but got {} argument(s); quote each layout",
                                name, operation->parameters, words.size()));
  }
  const Json result = operation->apply(words);
  if (arguments.json) {
    verify::print_report({{"result", result}}, true);
  } else {
    fmt::print("{}\n", result.is_string() ? result.get<std::string>() : to_text(result));
  }
  return 0;
}

int tile_show(const Arguments& arguments) {
  const Distribution distribution = distribution_of(arguments.input);
  const TilePicture picture(distribution);
  Json report = {{"extents", to_json(distribution.extents())},
                 {"threads", distribution.threads()},
                 {"slots", distribution.slots()},
                 {"copies", picture.copy_offsets().size()}};
  if (picture.copy_offsets().size() > 1) report["copy_offsets"] = picture.copy_offsets();
  std::string note;
  if (arguments.shared) {
    const SharedTile tile = shared_tile_of(*arguments.shared, arguments.dtype, distribution.rank());
    const auto [vector, conflicts] = shared_access(distribution, tile);
    const int bytes = vector * size_of(tile.dtype());
    report.update({{"vector", vector}, {"vector_bytes", bytes}, {"bank_conflicts", conflicts}});
    note = fmt::format("Shared memory: {}-byte accesses, {} bank conflicts", bytes,
                       conflicts == 1 ? "no" : fmt::format("{}-way", conflicts));
  }
  if (!arguments.svg.empty()) write_svg(arguments, picture.svg(note));
  if (arguments.json) report["holders"] = picture.holders();
  verify::print_report(report, arguments.json);
  if (!arguments.json) fmt::print("\n{}{}\n", note.empty() ? "" : note + "\n", picture.text());
  return 0;
}

int tile_slice(const Arguments& arguments) {
  const Json bounds = {{"--begin", arguments.begin}, {"--end", arguments.end}};
  const Fields fields(bounds, "tile slice", {"--begin", "--end"});
  const Slice slice =
      distribution_of(arguments.input).slice(fields.coord("--begin"), fields.coord("--end"));
  verify::print_report({{"h", slice.distribution.encoding().h},
                        {"y_origins", slice.y_origins},
                        {"y_lengths", slice.y_lengths},
                        {"window", slice.window}},
                       true);
  return 0;
}

int tensormap_check(const Arguments& arguments) {
  const std::string text = read_text_file(arguments.input);
  if (llvm::StringRef(text).trim().empty()) {
    refuse("{} is empty, but must hold one tensor map a line", quote(arguments.input));
  }
  Json verdicts = Json::array();
  int number = 0;
  int refused = 0;
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    ++number;
    if (line.trim().empty()) continue;
    const auto reason = why_line_refused({line.data(), line.size()}, number);
    if (reason) ++refused;
    if (arguments.json) {
      verdicts.push_back({{"line", number}, {"ok", !reason}});
      if (reason) verdicts.back()["reason"] = *reason;
    } else {
      fmt::print("{}\n", reason ? "refused: " + *reason : "ok");
    }
  }
  if (arguments.json) verify::print_report({{"refused", refused}, {"maps", verdicts}}, true);
  return refused == 0 ? 0 : 1;
}

}  // namespace tilejit::cli
