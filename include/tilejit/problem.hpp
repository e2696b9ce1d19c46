#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tilejit/export.h"
#include "tilejit/gemm.hpp"
#include "tilejit/launch.hpp"
#include "tilejit/operand.hpp"

namespace tilejit {

/// A checked problem of any op, with the sizes that it is wanted for.
class TILEJIT_API Problem {
 public:
  using Args = Operands;

  /// From an op's own struct. The sizes are a GEMM's M; most other ops need none.
  template <class Typed = Gemm, class = typename Typed::Args>
  explicit Problem(const Typed& problem, Range sizes = {});

  /// From an object such as `{"op":"gemm","m":"1..8192","n":4096,"k":4096,"dtype":"bf16"}`.
  /// Relative paths in it are taken from `folder`. A GEMM with no `n` and `k`, or a MoE layer with
  /// no `hidden` and `intermediate`, stands for every size, and can only be warmed or preloaded.
  static Problem from_json(std::string_view text, const std::filesystem::path& folder = {});

  /// From the command line's form of that object: `gemm`, `m=1..8192`, `n=4096`, ...
  static Problem from_words(std::span<const std::string> words);

  /// The problem in one fixed spelling, with defaults left out.
  const std::string& json() const { return json_; }

 private:
  explicit Problem(std::string json) : json_(std::move(json)) {}

  std::string json_;
};

}  // namespace tilejit
