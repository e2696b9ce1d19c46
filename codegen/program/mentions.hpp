#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilejit {

/// A place in a user's code whose meaning depends on which files there are.
struct Mention {
  enum class Kind {
    include,        ///< A directive, from the word `include` to the end of the file's name.
    macro_include,  ///< The word `include` of a directive that does not spell out a name.
    probe,          ///< A file's name, as the operand of `__has_include` or of a macro in `#if`.
    has_include,    ///< That operator, before a name or in a macro that may be given one.
    macro_probe,    ///< That operator anywhere else.
    once,           ///< The words of `#pragma once`, after the `#`.
    once_operator,  ///< `_Pragma("once")`, on a line of its own.
  };

  Kind kind;
  size_t begin = 0;
  size_t end = 0;
  std::string name{};      ///< Of the file, for `include` and `probe`.
  bool is_quoted = false;  ///< Otherwise the name is in angle brackets.
  bool is_next = false;    ///< For `#include_next` and `__has_include_next`.
};

/// All of them in order, whatever `#if` they stand under.
std::vector<Mention> mentions_in(std::string_view code);

}  // namespace tilejit
