#include "codegen/program/lexer.hpp"

#include <llvm/ADT/StringExtras.h>

namespace tilejit {
namespace {

bool is_in_word(char c) { return llvm::isAlnum(c) || c == '_' || c == '$' || !llvm::isASCII(c); }

bool is_raw_prefix(std::string_view word) {
  return word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R";
}

}  // namespace

bool Token::is_identifier() const {
  return !text.empty() && is_in_word(text.front()) && !llvm::isDigit(text.front());
}

char Lexer::peek() {
  while (at_ < text_.size() && text_[at_] == '\\') {
    const std::string_view rest = text_.substr(at_ + 1);
    if (!rest.starts_with('\n') && !rest.starts_with("\r\n")) break;
    at_ += rest.find('\n') + 2;
  }
  return at_ < text_.size() ? text_[at_] : '\0';
}

char Lexer::take() {
  const char c = peek();
  if (c != '\0') ++at_;
  return c;
}

bool Lexer::take(std::string_view characters) {
  Lexer ahead = *this;
  for (const char c : characters) {
    if (ahead.take() != c) return false;
  }
  *this = ahead;
  return true;
}

void Lexer::skip_blanks() {
  while (true) {
    if (peek() != '\n' && llvm::isSpace(peek())) {
      take();
    } else if (take("//")) {
      while (peek() != '\n' && peek() != '\0') take();
    } else if (take("/*")) {
      while (!take("*/") && peek() != '\0') take();
    } else {
      return;
    }
  }
}

void Lexer::take_number(std::string& number) {
  while (true) {
    Lexer ahead = *this;
    const char c = ahead.take();
    const bool is_separator = c == '\'' && is_in_word(ahead.peek());
    if (!is_in_word(c) && c != '.' && !is_separator) return;
    number += take();
  }
}

// A quote that is never closed, as in prose under `#if 0`, runs to the end of its line.
void Lexer::skip_literal(char quote) {
  while (peek() != '\n' && peek() != '\0') {
    const char c = take();
    if (c == quote) return;
    if (c == '\\' && peek() != '\n') take();
  }
}

// Lines are not spliced inside a raw string, so this reads the text directly.
bool Lexer::skip_raw_string() {
  constexpr size_t kLongestDelimiter = 16;
  if (peek() != '"') return false;
  const std::string_view start = text_.substr(at_ + 1, kLongestDelimiter + 1);
  const size_t length = start.find_first_of("() \\\t\v\f\r\n");
  if (length == std::string_view::npos || start[length] != '(') return false;
  const std::string closing = ')' + std::string(start.substr(0, length)) + '"';
  const size_t found = text_.find(closing, at_ + length + 2);
  at_ = found == std::string_view::npos ? text_.size() : found + closing.size();
  return true;
}

Token Lexer::next() {
  skip_blanks();
  const size_t begin = at_;
  if (take("%:")) return {begin, at_, "#"};
  const char first = take();
  if (first == '\0') return {begin, at_, ""};
  std::string text(1, first);
  if (first == '"' || first == '\'') {
    skip_literal(first);
  } else if (llvm::isDigit(first)) {
    take_number(text);
  } else if (is_in_word(first)) {
    while (is_in_word(peek())) text += take();
    if (is_raw_prefix(text) && skip_raw_string()) text = "\"";
  }
  return {begin, at_, std::move(text)};
}

std::optional<Token> Lexer::header_name() {
  Lexer ahead = *this;
  ahead.skip_blanks();
  const size_t begin = ahead.at_;
  const char opening = ahead.take();
  if (opening != '"' && opening != '<') return std::nullopt;
  const char closing = opening == '<' ? '>' : '"';
  std::string text(1, opening);
  for (char c = ahead.take(); c != closing; c = ahead.take()) {
    if (c == '\n' || c == '\0' || c == opening) return std::nullopt;
    text += c;
  }
  *this = ahead;
  return Token{begin, at_, text + closing};
}

}  // namespace tilejit
