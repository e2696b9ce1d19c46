#include "codegen/ops/gemm/problem/schema.hpp"

#include <llvm/ADT/StringExtras.h>

#include "templates/gemm/params.cuh"

namespace tilejit {
namespace {

using EpilogueOperands = std::vector<EpilogueOperand>;

/// From "NAME:KIND" or "NAME:KIND:DTYPE".
EpilogueOperand operand_from(llvm::StringRef text) {
  const auto [name, rest] = text.split(':');
  const auto [kind, dtype] = rest.split(':');
  const Json object = {{"kind", kind.trim().str()}, {"dtype", dtype.trim().str()}};
  const Fields fields(object, "gemm: in operands, as NAME:KIND[:DTYPE], " + quote(text.str()),
                      {"kind", "dtype"});
  EpilogueOperand operand = {name.trim().str(), Codec<EpilogueOperand::Kind>::read(fields, "kind")};
  if (!dtype.empty()) operand.dtype = fields.dtype("dtype");
  return operand;
}

}  // namespace

EpilogueOperands Codec<EpilogueOperands>::read(const Fields& fields, std::string_view key) {
  const std::string all = fields.text(key);
  EpilogueOperands operands;
  for (const llvm::StringRef text : llvm::split(all, ',')) {
    if (std::ssize(operands) > kMostOperands)
      fields.reject(key, fmt::format("at most {}", kMostOperands));
    if (!text.trim().empty()) operands.push_back(operand_from(text));
  }
  return operands;
}

Json Codec<EpilogueOperands>::write(const EpilogueOperands& operands) {
  std::string text;
  for (const auto& [name, kind, dtype] : operands) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", name, name_of(kind));
    if (dtype) text += fmt::format(":{}", name_of(*dtype));
  }
  return text;
}

void Codec<EpilogueOperands>::add_to(PlanKey& key, const EpilogueOperands& operands) {
  key.add(operands.size());
  for (const auto& [name, kind, dtype] : operands) {
    key.add(name);
    key.add(kind);
    key.add(dtype);
  }
}

}  // namespace tilejit
