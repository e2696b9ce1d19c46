#pragma once

#include <array>
#include <memory>

#include "codegen/base/format.hpp"
#include "codegen/base/stated_op.hpp"
#include "tilejit/quantize.hpp"

namespace tilejit {

template <>
struct Schema<Quantize> : SchemaDefaults {
  static constexpr std::string_view kOp = "quantize";

  static void list(auto& fields, auto& problem) {
    auto& [dtype, scaling, scale_fmt] = problem;
    fields.required("dtype", dtype);
    fields.optional("scaling", scaling, Scaling::block, Written::always);
    fields.optional("scale_fmt", scale_fmt, ScaleFormat::f32);
  }

  struct Example {
    std::optional<Coord> shape;

    static void list(auto& fields, auto& example) { fields.optional("shape", example.shape); }
  };
};

std::unique_ptr<Op> op_of(const Statement<Quantize>& statement);

inline std::array<Operand, 3> operands_of(const QuantizeArgs& args) {
  return {{{"in", args.in}, {"out", args.out}, {"scales", args.scales}}};
}

namespace quantize {

/// The threads of a kernel that walks rows by `for_each_segment`.
inline constexpr int kSegmentThreads = 256;

/// The blocks that give each thread of such a kernel one segment of this width.
int64_t blocks_for_segments(int64_t rows, int64_t columns, int width);

}  // namespace quantize
}  // namespace tilejit
