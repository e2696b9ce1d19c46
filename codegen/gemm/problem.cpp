#include "codegen/gemm/problem.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "codegen/emit/source_writer.hpp"
#include "codegen/gemm/formula.hpp"
#include "codegen/gemm/operands.hpp"
#include "codegen/refuse.hpp"
#include "codegen/views.hpp"
#include "templates/gemm/params.cuh"

namespace tilejit::gemm {
namespace {

constexpr int64_t kMostGroups = 1 << 16;

bool is_16_bit(DType dtype) { return dtype == DType::bf16 || dtype == DType::f16; }

DType default_out_dtype(const Gemm& problem) {
  return is_fp8(problem.dtype) ? DType::bf16 : problem.dtype;
}

void check_dtypes(const Gemm& problem) {
  const DType a = problem.dtype;
  const DType b = problem.b_dtype.value_or(a);
  const DType out = out_dtype_of(problem);
  if (!is_16_bit(a) && !is_fp8(a)) {
    refuse("gemm: dtype, that of a and b, is {}, but must be bf16, f16, e4m3 or e5m2", name_of(a));
  }
  if (b != a && !(is_fp8(a) && is_fp8(b))) {
    refuse("gemm: b is {}, but this problem needs {}; only the two FP8 types may be mixed",
           name_of(b), name_of(a));
  }
  if (out != DType::f32 && out != DType::e4m3 && !(is_fp8(a) ? is_16_bit(out) : out == a)) {
    refuse("gemm: out_dtype, that of out, is {}, but must be {}, f32 or e4m3", name_of(out),
           is_fp8(a) ? "bf16, f16" : fmt::format("{} like the inputs", name_of(a)));
  }
  if (problem.scaling != Scaling::tensor && (a != DType::e4m3 || b != DType::e4m3)) {
    refuse("gemm: scaling is {}, which needs a and b to be e4m3, not {} and {}",
           kScalings.at(static_cast<size_t>(problem.scaling)), name_of(a), name_of(b));
  }
  if (is_fp8(a) && (problem.a_major == Major::column || problem.b_major == Major::column)) {
    refuse(
        "gemm: {} is column-major, but the tensor cores take FP8 only with K contiguous; copy it "
        "first",
        problem.a_major == Major::column ? "a" : "b");
  }
}

void check_groups(const Gemm& problem) {
  if (problem.grouping == Grouping::none) {
    if (problem.groups != 0)
      refuse("gemm: groups is {}, which needs a grouping of sorted or masked", problem.groups);
    return;
  }
  if (problem.groups < 1 || problem.groups > kMostGroups) {
    refuse("gemm: groups is {}, but must be 1 to {}", problem.groups, kMostGroups);
  }
  if (problem.a_major == Major::column)
    refuse("gemm: a is column-major, but must be row-major for groups");
}

void check_operands(const Gemm& problem) {
  if (std::ssize(problem.operands) > kMostOperands) {
    refuse("gemm: there are {} operands, but the most is {}", problem.operands.size(),
           kMostOperands);
  }
  for (const EpilogueOperand& operand : problem.operands) {
    check_identifier("gemm: an operand's name", operand.name);
    if (is_keyword(operand.name) || operand.name == "expected_rows" ||
        std::ranges::count(kTensorFields, operand.name, &TensorField::name) > 0 ||
        std::ranges::count(problem.operands, operand.name, &EpilogueOperand::name) > 1) {
      refuse("gemm: an operand's name is {}, which is taken; choose another", operand.name);
    }
    const DType dtype = dtype_of(operand, problem);
    if (!is_16_bit(dtype) && dtype != DType::f32) {
      refuse("gemm: operand {} is {}, but must be bf16, f16 or f32", operand.name, name_of(dtype));
    }
  }
}

/// From "NAME:KIND" or "NAME:KIND:DTYPE".
EpilogueOperand operand_from(llvm::StringRef text) {
  const auto [name, rest] = text.split(':');
  const auto [kind, dtype] = rest.split(':');
  const Json object = {{"kind", kind.trim().str()}, {"dtype", dtype.trim().str()}};
  const Fields fields(object, "gemm: in operands, as NAME:KIND[:DTYPE], " + quote(text.str()),
                      {"kind", "dtype"});
  EpilogueOperand operand = {
      name.trim().str(), static_cast<EpilogueOperand::Kind>(fields.choice("kind", kOperandKinds))};
  if (!dtype.empty()) operand.dtype = fields.dtype("dtype");
  return operand;
}

std::string text_of(const std::vector<EpilogueOperand>& operands) {
  std::string text;
  for (const auto& [name, kind, dtype] : operands) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", name,
                        kOperandKinds.at(static_cast<size_t>(kind)));
    if (dtype) text += fmt::format(":{}", name_of(*dtype));
  }
  return text;
}

}  // namespace

DType out_dtype_of(const Gemm& problem) {
  return problem.out_dtype.value_or(default_out_dtype(problem));
}

DType dtype_of(const EpilogueOperand& operand, const Gemm& problem) {
  if (operand.dtype) return *operand.dtype;
  if (operand.kind == EpilogueOperand::Kind::scalar) return DType::f32;
  return is_fp8(out_dtype_of(problem)) ? DType::bf16 : out_dtype_of(problem);
}

void check_extent(std::string_view name, int64_t extent) {
  if (extent < 0 || extent > kMaxExtent) {
    refuse("gemm: {} is {}, but must be 0 to 2^30", name, extent);
  }
}

Range checked_range(Range m) {
  if (m == kEverySize) return {0, kMaxExtent};
  check_extent("m", m.first);
  check_extent("m", m.last);
  if (m.first > m.last) refuse("gemm: m is {}..{}, but a range must ascend", m.first, m.last);
  return m;
}

void check_problem(const Gemm& problem) {
  check_extent("n", problem.n);
  check_extent("k", problem.k);
  check_extent("sm_budget", problem.sm_budget);
  check_dtypes(problem);
  check_groups(problem);
  check_operands(problem);
}

void check_spans(const Gemm& problem, int64_t batch, int64_t m) {
  const auto check = [](std::string_view name, std::initializer_list<int64_t> extents,
                        DType dtype) {
    double bytes = size_of(dtype);
    for (const int64_t extent : extents) bytes *= double(extent);
    if (bytes > double(kMaxSpan)) {
      refuse("gemm: {} would be [{}], but a tensor may span at most 2^40 bytes", name,
             fmt::join(extents, ", "));
    }
  };
  check("a", {m, problem.k}, problem.dtype);
  check("b", {std::max<int64_t>(problem.groups, 1), problem.n, problem.k}, problem.dtype);
  check("out", {batch, m, problem.n}, out_dtype_of(problem));
}

Fields fields_of(const Json& object) {
  return {object,
          "gemm",
          {"op", "m", "n", "k", "dtype", "out_dtype", "a_major", "b_major", "batch", "sm_budget",
           "b_dtype", "scaling", "epilogue", "operands", "grouping", "groups", "split_k"}};
}

Gemm problem_of(const Json& object) {
  const Fields fields = fields_of(object);
  Gemm problem = {.n = fields.integer("n"),
                  .k = fields.integer("k"),
                  .dtype = fields.dtype("dtype"),
                  .a_major = fields.major("a_major"),
                  .b_major = fields.major("b_major"),
                  .sm_budget = fields.small_integer("sm_budget", 0),
                  .scaling = static_cast<Scaling>(fields.choice("scaling", kScalings, 0)),
                  .epilogue = fields.text("epilogue", ""),
                  .grouping = static_cast<Grouping>(fields.choice("grouping", kGroupings, 0)),
                  .groups = fields.integer("groups", 0),
                  .split_k = fields.flag("split_k")};
  if (fields.has("out_dtype")) problem.out_dtype = fields.dtype("out_dtype");
  if (fields.has("b_dtype")) problem.b_dtype = fields.dtype("b_dtype");
  const std::string operands = fields.text("operands", "");
  for (const llvm::StringRef text : llvm::split(operands, ',')) {
    if (std::ssize(problem.operands) > kMostOperands)
      fields.reject("operands", fmt::format("at most {}", kMostOperands));
    if (!text.trim().empty()) problem.operands.push_back(operand_from(text));
  }
  return problem;
}

Json entry_of(const Gemm& problem, Range m) {
  Json object = {{"op", "gemm"},
                 {"m", to_json(m)},
                 {"n", problem.n},
                 {"k", problem.k},
                 {"dtype", name_of(problem.dtype)}};
  if (problem.b_dtype && problem.b_dtype != problem.dtype)
    object["b_dtype"] = name_of(*problem.b_dtype);
  if (out_dtype_of(problem) != default_out_dtype(problem))
    object["out_dtype"] = name_of(out_dtype_of(problem));
  if (is_fp8(problem.dtype)) object["scaling"] = kScalings.at(static_cast<size_t>(problem.scaling));
  if (problem.a_major == Major::column) object["a_major"] = "column";
  if (problem.b_major == Major::column) object["b_major"] = "column";
  if (problem.sm_budget != 0) object["sm_budget"] = problem.sm_budget;
  if (!problem.epilogue.empty()) object["epilogue"] = problem.epilogue;
  if (!problem.operands.empty()) object["operands"] = text_of(problem.operands);
  if (problem.grouping != Grouping::none) {
    object["grouping"] = kGroupings.at(static_cast<size_t>(problem.grouping));
    object["groups"] = problem.groups;
  }
  if (problem.split_k) object["split_k"] = true;
  return object;
}

}  // namespace tilejit::gemm
