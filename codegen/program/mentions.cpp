#include "codegen/program/mentions.hpp"

#include "codegen/program/lexer.hpp"

namespace tilejit {
namespace {

bool ends_line(const Token& token) { return token.text.empty() || token.text == "\n"; }

class MentionFinder {
 public:
  explicit MentionFinder(std::string_view code) : lexer_(code) {}

  std::vector<Mention> all() && {
    for (Token first = lexer_.next(); !first.text.empty(); first = lexer_.next()) {
      if (first.text == "#") {
        directive(lexer_.next());
      } else {
        if (first.text == "_Pragma") pragma_operator(first);
        rest_of_line(first, "");
      }
    }
    return std::move(found_);
  }

 private:
  using Kind = Mention::Kind;

  void directive(const Token& word) {
    if (ends_line(word)) return;
    if (word.text == "include" || word.text == "include_next") {
      if (const std::optional<Token> name = lexer_.header_name()) {
        add_name(Kind::include, word.begin, *name, word.text != "include");
      } else {
        found_.push_back({Kind::macro_include, word.begin, word.end});
      }
    } else if (word.text == "pragma") {
      const Token pragma = Lexer(lexer_).next();
      if (pragma.text == "once") found_.push_back({Kind::once, word.begin, pragma.end});
    } else if (word.text != "if" && word.text != "elif") {
      // The name in `#ifdef __has_include` or `#define __has_include` is no use of the operator.
      if (ends_line(lexer_.next())) return;
    }
    rest_of_line(lexer_.next(), word.text);
  }

  void pragma_operator(const Token& word) {
    Lexer ahead = lexer_;
    if (ahead.next().text != "(" || ahead.header_name().value_or(Token()).text != "\"once\"")
      return;
    const Token closing = ahead.next();
    if (closing.text == ")" && ends_line(ahead.next()))
      found_.push_back({Kind::once_operator, word.begin, closing.end});
  }

  void rest_of_line(Token token, std::string_view directive) {
    const bool is_condition = directive == "if" || directive == "elif";
    for (bool follows_defined = false; !ends_line(token); token = lexer_.next()) {
      if (token.text == "__has_include" || token.text == "__has_include_next") {
        if (!follows_defined) has_include(token, directive == "define");
      } else if (is_condition && token.is_identifier()) {
        // A condition has no other use for a string, so this macro may stand for `__has_include`.
        if (const auto name = operand()) add_name(Kind::probe, name->begin, *name, false);
      }
      follows_defined = token.text == "defined" || (follows_defined && token.text == "(");
    }
  }

  void has_include(const Token& word, bool is_in_macro) {
    const bool is_next = word.text != "__has_include";
    const std::optional<Token> name = operand();
    const bool is_followed = name || (is_in_macro && !is_next);
    found_.push_back({is_followed ? Kind::has_include : Kind::macro_probe, word.begin, word.end});
    if (name) add_name(Kind::probe, name->begin, *name, is_next);
  }

  /// Takes a file's name in parentheses, if that is next.
  std::optional<Token> operand() {
    Lexer ahead = lexer_;
    if (ahead.next().text != "(") return std::nullopt;
    std::optional<Token> name = ahead.header_name();
    if (!name || ahead.next().text != ")") return std::nullopt;
    lexer_ = ahead;
    return name;
  }

  void add_name(Kind kind, size_t begin, const Token& name, bool is_next) {
    found_.push_back({kind, begin, name.end, name.text.substr(1, name.text.size() - 2),
                      name.text.front() == '"', is_next});
  }

  Lexer lexer_;
  std::vector<Mention> found_;
};

}  // namespace

std::vector<Mention> mentions_in(std::string_view code) { return MentionFinder(code).all(); }

}  // namespace tilejit
