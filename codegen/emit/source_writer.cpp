#include "codegen/emit/source_writer.hpp"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "codegen/base/refuse.hpp"
#include "templates/templates.hpp"

namespace tilejit {

void SourceWriter::include(std::string_view path) {
  if (!included_.insert({path.data(), path.size()}).second) return;
  const auto files = template_files();
  const auto file = std::ranges::find(files, path, &TemplateFile::path);
  if (file == files.end()) fail(ErrorCode::compile_failed, "there is no template {}", quote(path));

  llvm::SmallVector<llvm::StringRef, 0> body;
  for (llvm::StringRef row : llvm::split({file->text.data(), file->text.size()}, '\n')) {
    if (row.consume_front("#include \"")) {
      include(row.drop_back().str());
    } else if (row != "#pragma once") {
      body.push_back(row);
    }
  }
  gap();
  line("// ---- {} ----", path);
  for (const llvm::StringRef row : body) {
    if (row.empty()) {
      gap();
    } else {
      text_.append(row.begin(), row.end()).push_back('\n');
    }
  }
}

void SourceWriter::user_code(std::string_view name, std::string_view code) {
  line("#line 1 \"{}\"", as_file_name(name));
  line("{}\n", code);  // The empty line is needed if the user's last line ends in a backslash.
  line("#line {} \"source.cu\"", std::ranges::count(text_, '\n') + 2);
}

void emit_entry(SourceWriter& out, std::string_view name, int threads, std::string_view params,
                std::string_view function, int blocks_on_sm) {
  out.gap();
  out.line(R"(extern "C" __global__ void __launch_bounds__({}, {})
{}(const __grid_constant__ {} params) {{
  {}(params);
}})",
           threads, blocks_on_sm, name, params, function);
}

std::string as_file_name(std::string_view name) {
  std::string safe(name);
  std::ranges::replace_if(
      safe, [](char c) { return !llvm::isAlnum(c) && !llvm::StringRef("_-+./ ").contains(c); },
      '_');
  return safe;
}

void check_identifier(std::string_view what, std::string_view name) {
  constexpr size_t kLongest = 128;
  const auto is_allowed = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  if (name.empty() || name.size() > kLongest || llvm::isDigit(name.front()) ||
      !std::ranges::all_of(name, is_allowed)) {
    refuse("{} is {}, but must be a C identifier of up to {} characters", what, quote(name),
           kLongest);
  }
}

void SourceWriter::gap() {
  if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
}

}  // namespace tilejit
