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

  /// Appends a user's code. The compiler's messages give its own lines, under this name.
  void user_code(std::string_view name, std::string_view code);

  /// Leaves one empty line before whatever comes next.
  void gap();

  std::string finish() && { return std::move(text_); }

 private:
  std::string text_;
  llvm::StringSet<> included_;
};

/// Emits a kernel that passes its one argument, a struct, to a template's function. Its launch
/// bounds limit the registers so that `blocks_on_sm` blocks fit on one SM.
void emit_entry(SourceWriter& out, std::string_view name, int threads, std::string_view params,
                std::string_view function, int blocks_on_sm = 1);

/// A user's name for a file, with whatever could end a string or a comment replaced.
std::string as_file_name(std::string_view name);

/// Refuses a user's name that could not stand in source as a name.
void check_identifier(std::string_view what, std::string_view name);

}  // namespace tilejit
