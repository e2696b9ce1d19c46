#include "codegen/ops/gemm/epilogue/formula.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "codegen/base/refuse.hpp"

namespace tilejit::gemm {
namespace {

constexpr size_t kLongestFormula = 1024;
constexpr int kMostOperations = 64;
constexpr int kDeepestFormula = 32;

/// In the order of `Function`. Those from `min` on are called by name.
constexpr std::array<std::string_view, 14> kFunctionNames = {
    "add",   "subtract", "multiply", "divide",  "negate", "min",  "max",
    "clamp", "relu",     "silu",     "sigmoid", "tanh",   "gelu", "gelu_tanh"};
constexpr auto kCalledByName =
    std::span(kFunctionNames).subspan<static_cast<size_t>(Function::min)>();

/// In the order of `Formula::Kind`.
constexpr std::array<std::string_view, 3> kProductNames = {"acc", "gate", "up"};

size_t arity_of(Function function) {
  if (function == Function::clamp) return 3;
  return function == Function::min || function == Function::max ? 2 : 1;
}

/// By recursive descent, with a method for each level of precedence.
class FormulaParser {
 public:
  FormulaParser(std::string_view text, std::span<const EpilogueOperand> operands)
      : text_(text), operands_(operands), is_used_(operands.size()) {
    if (text.size() > kLongestFormula)
      refuse("gemm: epilogue has {} bytes, but the most is {}", text.size(), kLongestFormula);
  }

  Formula expression() {
    Formula formula = is_at_end() ? Formula() : sum();
    if (!is_at_end()) reject(at_, "expected + - * / or the end");
    return formula;
  }

  Formula epilogue() {
    Formula formula = expression();
    if (!formula.has(Formula::Kind::acc) && !formula.is_gated()) {
      reject(0, "it must use acc, or gate and up");
    }
    if (formula.has(Formula::Kind::gate) != formula.has(Formula::Kind::up)) {
      reject(0, "a gated epilogue must use both gate and up");
    }
    if (const auto unused = std::ranges::find(is_used_, 0); unused != is_used_.end()) {
      refuse("gemm: operands has {}, but the epilogue does not use it",
             operands_[unused - is_used_.begin()].name);
    }
    return formula;
  }

 private:
  Formula sum() {
    Formula left = product();
    while (const char sign = take_one_of("+-")) {
      left = call(sign == '+' ? Function::add : Function::subtract, {std::move(left), product()});
    }
    return left;
  }

  Formula product() {
    Formula left = factor();
    while (const char sign = take_one_of("*/")) {
      left = call(sign == '*' ? Function::multiply : Function::divide, {std::move(left), factor()});
    }
    return left;
  }

  Formula factor() {
    if (++depth_ > kDeepestFormula)
      reject(at_, fmt::format("it nests over {} deep", kDeepestFormula));
    const char sign = take_one_of("+-");
    Formula formula = sign == '-'   ? call(Function::negate, {factor()})
                      : sign == '+' ? factor()
                                    : term();
    --depth_;
    return formula;
  }

  Formula term() {
    if (take_one_of("(") != 0) {
      Formula inside = sum();
      expect_closing();
      return inside;
    }
    const char first = is_at_end() ? '\0' : text_[at_];
    if (llvm::isDigit(first) || first == '.') return number();
    if (llvm::isAlpha(first) || first == '_') return named();
    reject(at_, "expected a name, a number or (");
  }

  Formula number() {
    Formula formula = {Formula::Kind::number};
    const auto [end, error] = std::from_chars(&text_[at_], text_.end(), formula.number);
    if (error != std::errc()) reject(at_, "expected a number that f32 holds");
    at_ = end - text_.begin();
    return formula;
  }

  Formula named() {
    const size_t start = at_;
    while (at_ < text_.size() && (llvm::isAlnum(text_[at_]) || text_[at_] == '_')) ++at_;
    const std::string_view name = text_.substr(start, at_ - start);
    if (const auto found = std::ranges::find(kProductNames, name); found != kProductNames.end()) {
      const bool is_acc = found == kProductNames.begin();
      (is_acc ? has_acc_ : has_gate_) = true;
      if (has_acc_ && has_gate_) reject(start, "it may use acc, or gate and up, but not both");
      return {static_cast<Formula::Kind>(found - kProductNames.begin())};
    }
    if (is_keyword(name)) {
      const auto index = std::ranges::find(kFunctionNames, name) - kFunctionNames.begin();
      return arguments_of(static_cast<Function>(index), start);
    }
    if (take_one_of("(") != 0) {
      reject(start, fmt::format("there is no function {}; the functions are {}", quote(name),
                                fmt::join(kCalledByName, ", ")));
    }
    const size_t index =
        std::ranges::find(operands_, name, &EpilogueOperand::name) - operands_.begin();
    if (index == operands_.size()) {
      reject(start,
             fmt::format("{} is not acc, gate, up or among the problem's operands", quote(name)));
    }
    is_used_[index] = 1;
    return {.kind = Formula::Kind::operand, .operand = index};
  }

  Formula arguments_of(Function function, size_t start) {
    if (take_one_of("(") == 0) reject(at_, fmt::format("expected ( after {}", name_of(function)));
    std::vector<Formula> arguments = {sum()};
    while (take_one_of(",") != 0) arguments.push_back(sum());
    expect_closing();
    if (arguments.size() != arity_of(function)) {
      reject(start, fmt::format("{} is given {} arguments, but takes {}", name_of(function),
                                arguments.size(), arity_of(function)));
    }
    return call(function, std::move(arguments));
  }

  Formula call(Function function, std::vector<Formula> arguments) {
    if (++operations_ > kMostOperations)
      reject(at_, fmt::format("it has over {} operations", kMostOperations));
    return {.kind = Formula::Kind::call, .function = function, .arguments = std::move(arguments)};
  }

  void expect_closing() {
    if (take_one_of(")") == 0) reject(at_, "expected )");
  }

  /// Skips spaces first.
  bool is_at_end() {
    while (at_ < text_.size() && llvm::isSpace(text_[at_])) ++at_;
    return at_ == text_.size();
  }

  /// The next character if it is one of these, or else zero.
  char take_one_of(std::string_view signs) {
    return is_at_end() || signs.find(text_[at_]) == std::string_view::npos ? '\0' : text_[at_++];
  }

  [[noreturn]] void reject(size_t at, std::string_view why) const {
    std::string shown(text_);
    for (char& c : shown) c = llvm::isPrint(c) ? c : llvm::isSpace(c) ? ' ' : '?';
    refuse("gemm: epilogue, column {}: {}\n  {}\n  {:>{}}", at + 1, why, shown, '^', at + 1);
  }

  std::string_view text_;
  std::span<const EpilogueOperand> operands_;
  std::vector<char> is_used_;
  size_t at_ = 0;
  int depth_ = 0;
  int operations_ = 0;
  bool has_acc_ = false;
  bool has_gate_ = false;
};

}  // namespace

std::string_view name_of(Function function) {
  return kFunctionNames.at(static_cast<size_t>(function));
}

bool Formula::has(Kind wanted) const {
  return kind == wanted || std::ranges::any_of(arguments, [&](const Formula& argument) {
           return argument.has(wanted);
         });
}

Formula parse_formula(std::string_view text, std::span<const EpilogueOperand> operands) {
  return FormulaParser(text, operands).epilogue();
}

Formula parse_expression(std::string_view text) { return FormulaParser(text, {}).expression(); }

bool is_keyword(std::string_view name) {
  return llvm::is_contained(kProductNames, name) || llvm::is_contained(kCalledByName, name);
}

}  // namespace tilejit::gemm
