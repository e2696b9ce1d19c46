// Reading any op's problem, and the public `Problem` that is read that way.

#include "codegen/ops/table.hpp"

#include <array>

#include <llvm/ADT/StringRef.h>
#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"
#include "codegen/ops/open.hpp"
#include "tilejit/problem.hpp"

namespace tilejit {
namespace {

struct OpReader {
  std::string_view name;
  std::unique_ptr<Op> (*read)(const Json&);
};

template <class Typed>
constexpr OpReader kReader = {
    Schema<Typed>::kOp, [](const Json& object) { return op_of(read_statement<Typed>(object)); }};

#define TILEJIT_READER(Typed) kReader<Typed>,
constexpr std::array kOps = {TILEJIT_FOR_EACH_OP(TILEJIT_READER) kReader<Custom>};

}  // namespace

std::unique_ptr<Op> read_op(const Json& problem) {
  if (!problem.is_object() || !problem.contains("op") || !problem["op"].is_string()) {
    refuse(R"(a problem is a JSON object that names its op, such as {{"op":"gemm",...}})");
  }
  const auto& name = problem["op"].get_ref<const std::string&>();
  std::string known;
  for (const OpReader& op : kOps) {
    if (llvm::StringRef(name).trim().lower() == op.name)
      return is_open(problem) ? open_op_of(problem, op.read) : op.read(problem);
    known += fmt::format("{}{}", known.empty() ? "" : ", ", op.name);
  }
  refuse("unknown op {}; the ops are {}", quote(name), known);
}

template <class Typed, class>
Problem::Problem(const Typed& problem, Range sizes)
    : json_(to_text(make_op(problem, sizes)->to_json())) {}

#define TILEJIT_PROBLEM(Typed) template Problem::Problem(const Typed&, Range);
TILEJIT_FOR_EACH_OP(TILEJIT_PROBLEM)
TILEJIT_PROBLEM(Custom)

Problem Problem::from_json(std::string_view text, const std::filesystem::path& folder) {
  const std::unique_ptr<Op> op = read_op(parse_json(text));
  op->anchor_paths(folder);
  return Problem(to_text(op->to_json()));
}

Problem Problem::from_words(std::span<const std::string> words) {
  constexpr size_t kMostWords = 64;
  if (words.empty() || words.size() > kMostWords) {
    refuse(
        "a problem is an op and up to {} key=value words, such as: gemm m=16 n=4096 k=4096 "
        "dtype=bf16",
        kMostWords - 1);
  }
  Json problem = {{"op", words.front()}};
  for (const std::string& word : words.subspan(1)) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) refuse("{} is not of the form key=value", quote(word));
    const std::string key = word.substr(0, equals);
    if (problem.contains(key)) refuse("key {} is given twice", quote(key));
    problem[key] = word.substr(equals + 1);
  }
  return Problem(to_text(read_op(problem)->to_json()));
}

}  // namespace tilejit
