#include "codegen/ops/gemm/epilogue/formula.hpp"

#include <fmt/ranges.h>

#include "codegen/ops/gemm/problem/variant.hpp"
#include "tests/refusal.hpp"

namespace tilejit::gemm {
namespace {

std::string tree_of(const Formula& formula) {
  using enum Formula::Kind;
  if (formula.kind == number) return fmt::to_string(formula.number);
  if (formula.kind == operand) return fmt::format("${}", formula.operand);
  if (formula.kind != call)
    return formula.kind == acc ? "acc" : formula.kind == gate ? "gate" : "up";
  std::vector<std::string> arguments(formula.arguments.size());
  std::ranges::transform(formula.arguments, arguments.begin(), tree_of);
  return fmt::format("{}({})", name_of(formula.function), fmt::join(arguments, ","));
}

std::string parsed(const std::string& text, const std::vector<EpilogueOperand>& operands = {}) {
  return tree_of(parse_formula(text, operands));
}

auto parsing(const std::string& text, const std::vector<EpilogueOperand>& operands = {}) {
  return [=] { parse_formula(text, operands); };
}

TEST(Formula, FollowsTheUsualPrecedence) {
  EXPECT_EQ(parsed(" \t"), "acc");
  EXPECT_EQ(parsed("acc - 1 - 2"), "subtract(subtract(acc,1),2)");
  EXPECT_EQ(parsed("1 + acc / 2 * 3"), "add(1,multiply(divide(acc,2),3))");
  EXPECT_EQ(parsed("-(acc + .5) * -1e-3"), "multiply(negate(add(acc,0.5)),negate(0.001))");
  EXPECT_EQ(parsed("silu(gate)\r\n* clamp(up, -7, +7)"),
            "multiply(silu(gate),clamp(up,negate(7),7))");
  EXPECT_EQ(parsed("gelu(acc * alpha + bias) + residual", {{"bias"}, {"alpha"}, {"residual"}}),
            "add(gelu(add(multiply(acc,$1),$0)),$2)");
}

TEST(Formula, AnErrorPointsAtItsColumn) {
  EXPECT_THAT(parsing("acc + bais"),
              is_refused("column 7", "\"bais\"", "\n  acc + bais\n        ^"));
  EXPECT_THAT(parsing("swish(acc)"), is_refused("column 1", "no function \"swish\"", "silu"));
  EXPECT_THAT(parsing("relu(acc"), is_refused("column 9", "expected )"));
  EXPECT_THAT(parsing("acc ** 2"), is_refused("column 6", "expected a name"));
  EXPECT_THAT(parsing("acc; asm(\"trap;\")"), is_refused("column 4", "or the end"));
  EXPECT_THAT(parsing("1 + min(acc)"), is_refused("column 5", "takes 2"));
  EXPECT_THAT(parsing("acc * 1e99"), is_refused("column 7", "f32"));
  EXPECT_THAT(parsing("acc \x1b× 2"), is_refused("column 5", "acc ??? 2"));
  EXPECT_THAT(parsing("gate * up + acc"), is_refused("column 13", "not both"));
}

TEST(Formula, UsesAllThatItIsGiven) {
  EXPECT_THAT(parsing("1 + 2"), is_refused("must use acc"));
  EXPECT_THAT(parsing("silu(gate)"), is_refused("both gate and up"));
  EXPECT_THAT(parsing("", {{"bias"}}), is_refused("bias", "does not use"));
}

TEST(Formula, HasLimits) {
  std::string longest = "acc";
  for (int i = 0; i < 64; ++i) longest += "+1";
  EXPECT_NO_THROW(parsing(longest)());
  EXPECT_THAT(parsing(longest + "+1"), is_refused("over 64 operations"));
  EXPECT_THAT(parsing(std::string(500, '(') + "acc"), is_refused("32 deep"));
  EXPECT_THAT(parsing(std::string(500, '-') + "acc"), is_refused("32 deep"));
  EXPECT_THAT(parsing(std::string(1 << 20, ' ')), is_refused("most is 1024"));
}

TEST(Formula, NeitherSpellingNorNamesReachTheSource) {
  const auto source_of = [](const std::string& text, const std::string& name) {
    return variant_of({.epilogue = text, .operands = {{name, EpilogueOperand::Kind::row}}}).formula;
  };
  EXPECT_EQ(source_of("(acc)*0.10+asm", "asm"), source_of("acc * 1e-1 + bias", "bias"));
  EXPECT_NE(source_of("acc * 0.1 + bias", "bias"), source_of("acc * 0.10000001 + bias", "bias"));
}

}  // namespace
}  // namespace tilejit::gemm
