#pragma once

#include <array>
#include <memory>

#include "codegen/base/stated_op.hpp"
#include "codegen/ops/scan/specs.hpp"
#include "tilejit/scan.hpp"

namespace tilejit {

constexpr auto names_of(Scan::Operator /*any*/) { return scan::kOperators; }

template <>
struct Schema<Scan> : SchemaDefaults {
  static constexpr std::string_view kOp = "scan";

  static void list(auto& fields, auto& problem) {
    auto& [dtype, out_dtype, accumulator, combine, body, split] = problem;
    fields.required("dtype", dtype);
    const DType usual_out = scan::Types({dtype}).out;
    fields.optional("out_dtype", out_dtype, usual_out,
                    usual_out == dtype ? Written::unless_default : Written::always);
    fields.optional("accumulator", accumulator, scan::Types({dtype, out_dtype}).accumulator);
    fields.optional("combine", combine, Scan::Operator::sum);
    fields.optional("body", body, std::string());
    fields.optional("split", split, Scan().split);
  }

  struct Example {
    std::optional<Coord> shape;
    bool is_exclusive = false;

    static void list(auto& fields, auto& example) {
      fields.optional("shape", example.shape);
      fields.optional("exclusive", example.is_exclusive, false);
    }
  };
};

std::unique_ptr<Op> op_of(const Statement<Scan>& statement);

inline std::array<Operand, 4> operands_of(const ScanArgs& args) {
  return {{{"in", args.in},
           {"out", args.out},
           optional_operand("initial", args.initial),
           {"workspace", args.workspace}}};
}

namespace scan {

/// The op as a GPU with no TMA or clusters runs it, for tests on one that has them.
std::unique_ptr<Op> make_portable_op(const Scan& problem);

}  // namespace scan
}  // namespace tilejit
