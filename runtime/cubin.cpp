#include "runtime/cubin.hpp"

#include <algorithm>
#include <climits>

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "codegen/base/json.hpp"
#include "tilejit/error.hpp"

namespace tilejit {
namespace {

bool is_count(const Json& value) { return value.is_number_unsigned() && value <= INT_MAX; }

bool is_name(const Json& value) {
  return value.is_string() && std::ranges::all_of(value.get<std::string>(), llvm::isPrint);
}

std::string text_of(const Compiler& compiler) {
  return fmt::format("nvrtc {} {} {}", compiler.version, compiler.build_id,
                     fmt::join(compiler.options, " "));
}

}  // namespace

std::string input_key(const KernelSource& source, const Target& target) {
  std::string architecture = target.architecture();
  if (target.stand_in_sm != 0) architecture += " on sm_" + std::to_string(target.stand_in_sm);
  return cache::Key::of(architecture + "\n" + source.with_headers(), "").input;
}

std::string tool_key(const Compiler& compiler, std::string_view kernel) {
  return cache::Key::of("", fmt::format("{} kernel {}", text_of(compiler), kernel)).tool;
}

std::string nameless_tool_key(const Compiler& compiler) {
  return cache::Key::of("", text_of(compiler)).tool;
}

cache::Entry entry_of(const Cubin& cubin, const Compiler& compiler) {
  const Json note = {{"kernel", cubin.kernel},       {"architecture", cubin.architecture},
                     {"nvrtc", cubin.nvrtc_version}, {"nvrtc_build", compiler.build_id},
                     {"options", compiler.options},  {"registers", cubin.registers}};
  return {to_text(note), cubin.bytes};
}

std::optional<Cubin> read_cubin(const cache::Store& store, const cache::Key& key) {
  std::optional<cache::Entry> entry = store.read(key);
  if (!entry || !entry->payload.starts_with("\177ELF")) return std::nullopt;
  Json note;
  try {
    note = parse_json(entry->note);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (!note.is_object() || !is_name(note["kernel"]) || !is_name(note["architecture"]) ||
      !is_count(note["nvrtc"]) || !is_count(note["registers"])) {
    return std::nullopt;
  }
  return Cubin{note["kernel"], note["architecture"], note["nvrtc"], note["registers"],
               std::move(entry->payload)};
}

}  // namespace tilejit
