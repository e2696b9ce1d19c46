#include "codegen/emit/source_writer.hpp"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "codegen/refuse.hpp"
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

void SourceWriter::gap() {
  if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
}

}  // namespace tilejit
