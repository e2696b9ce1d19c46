#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tilejit {

/// A preprocessing token, or the end of a line or of the text.
struct Token {
  size_t begin = 0;
  size_t end = 0;

  /// Its spelling, without line splices. A literal is spelled as its opening quote alone, a line's
  /// end as "\n", and the text's end as nothing.
  std::string text;

  bool is_identifier() const;
};

/// Translation phases 1 to 3 of C++20, as NVRTC has them: it joins spliced lines, skips comments,
/// and keeps each literal whole. A copy of a lexer looks ahead without moving the original.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  /// Punctuation comes one character at a time, and the digraph `%:` comes as `#`.
  Token next();

  /// Takes `"name"` or `<name>` if that is next. Neither has escapes or comments inside it.
  std::optional<Token> header_name();

 private:
  /// Moves past any line splices, and returns the character after them, or zero at the end.
  char peek();
  char take();
  bool take(std::string_view characters);

  void skip_blanks();
  void take_number(std::string& number);
  void skip_literal(char quote);
  bool skip_raw_string();

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace tilejit
