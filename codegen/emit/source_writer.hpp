#pragma once

#include <iterator>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <llvm/ADT/StringSet.h>

namespace tilejit {

/// Builds one self-contained CUDA source from templates and generated text.
class SourceWriter {
 public:
  /// Appends a template, such as "ptx/tma.cuh", after those that it includes. Each appears once.
  void include(std::string_view path);

  /// Appends generated text and ends the line.
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  /// Leaves one empty line before whatever comes next.
  void gap();

  std::string finish() && { return std::move(text_); }

 private:
  std::string text_;
  llvm::StringSet<> included_;
};

}  // namespace tilejit
