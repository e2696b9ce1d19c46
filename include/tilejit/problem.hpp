#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tilejit/export.hpp"
#include "tilejit/gemm.hpp"
#include "tilejit/launch.hpp"

namespace tilejit {

/// A checked problem of any op, with the sizes that it is wanted for.
class TILEJIT_API Problem {
 public:
  Problem(const Gemm& gemm, Range m);

  /// From an object such as `{"op":"gemm","m":"1..8192","n":4096,"k":4096,"dtype":"bf16"}`.
  static Problem from_json(std::string_view text);

  /// From the command line's form of that object: `gemm`, `m=1..8192`, `n=4096`, ...
  static Problem from_words(std::span<const std::string> words);

  /// The problem in one fixed spelling, with defaults left out.
  const std::string& json() const { return json_; }

 private:
  explicit Problem(std::string json) : json_(std::move(json)) {}

  std::string json_;
};

}  // namespace tilejit
