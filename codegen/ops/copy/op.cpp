#include "codegen/ops/copy/op.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/copy/walk.hpp"

namespace tilejit::copy {
namespace {

DType out_dtype_of(const Copy& problem) { return problem.out_dtype.value_or(problem.dtype); }

CopyArgs example_of(const Statement<Copy>& statement) {
  static constexpr Element kSomewhere alignas(16) = {};
  const auto& [shape, permute] = statement.example;
  Tensor src(&kSomewhere, statement.problem.dtype, shape.value_or(Coord{1024}));
  if (permute) src = src.permuted(*permute);
  return {src, Tensor(&kSomewhere, out_dtype_of(statement.problem), src.extents())};
}

class CopyKernels : public KernelSet {
 public:
  explicit CopyKernels(const Statement<Copy>& statement)
      : statement_(statement), types_(statement.problem.dtype, out_dtype_of(statement.problem)) {
    for (const Kernel kernel : {Kernel::runs, Kernel::elements})
      shapes_[int(kernel)] = {{1, types_.run(kernel)}, kThreads * types_.depth(kernel), 0};
    const SharedTile stage = transpose_specs(types_).stage;
    shapes_[int(Kernel::transpose_runs)] = {stage.extents(), 1, stage.bytes()};
    const RaggedTile ragged(types_);
    shapes_[int(Kernel::transpose_elements)] = {
        {ragged.rows - ragged.overlap, RaggedTile::kColumns}, 1, ragged.stage.bytes()};
  }

  int size() const override { return kKernels; }

  KernelSource emit(int kernel) const override { return copy::emit(Kernel{kernel}, types_); }

  void bind(const Call& call, Launcher launch) const override {
    const Walk walk = plan_walk(call.tensor("src"), call.tensor("dst"), types_);
    const Shape& shape = shapes_[static_cast<int>(walk.kernel)];
    const CopyParams params = params_of(walk, shape.unit.column(), shape.unit.row());
    launch({.kernel = static_cast<int>(walk.kernel),
            .blocks = call.blocks_for(ceil_div(params.units, shape.units_per_block)),
            .threads = kThreads,
            .shared_bytes = shape.shared_bytes,
            .overlap = call.options.overlap,
            .arguments = {&params}});
  }

  int explain(Json& report) const override {
    const auto [src, dst] = example_of(statement_);
    if (is_empty(dst)) refuse("copy: the shape is empty, so no kernel is needed");
    const Walk walk = plan_walk(src, dst, types_);
    for (const auto [extent, from_stride, to_stride] : walk.dimensions) {
      report["dimensions"].push_back(
          {{"extent", extent}, {"src_stride", from_stride}, {"dst_stride", to_stride}});
    }
    report["threads"] = kThreads;
    report["vector"] = types_.run(walk.kernel);
    if (is_transpose(walk.kernel)) {
      report["shared_tile"] =
          to_string(walk.kernel == Kernel::transpose_runs ? transpose_specs(types_).stage
                                                          : RaggedTile(types_).stage);
      report["shared_bytes"] = shapes_[static_cast<int>(walk.kernel)].shared_bytes;
    }
    return static_cast<int>(walk.kernel);
  }

 private:
  struct Shape {
    MatrixCoord unit;
    int units_per_block = 0;
    int shared_bytes = 0;
  };

  Statement<Copy> statement_;
  Types types_;
  std::array<Shape, kKernels> shapes_;
};

class CopyOp : public StatedOp<Copy> {
 public:
  explicit CopyOp(const Statement<Copy>& statement) : StatedOp(statement) {
    if (kind_of(problem().dtype) == NumberKind::complex &&
        kind_of(out_dtype_of(problem())) != NumberKind::complex) {
      refuse("copy: {} to {} would drop the imaginary parts; copy a strided view of the real ones",
             name_of(problem().dtype), name_of(out_dtype_of(problem())));
    }
    const auto [src, dst] = example_of(statement);
    check_view("copy", "shape", src);
    check_view("copy", "shape", dst);
  }

  int64_t check(const Call& call) const override {
    call.allow_only({"src", "dst"});
    const Tensor& src = call.tensor("src", problem().dtype);
    const Tensor& dst = call.tensor("dst", out_dtype_of(problem()));
    for (int i = 0; i < src.rank(); ++i) {
      if (extent_at(src, i) != 1 && extent_at(src, i) != extent_at(dst, i)) {
        refuse(
            "copy: src is [{}] and dst is [{}], but each extent of src, from the last, must be "
            "that of dst or 1",
            fmt::join(src.extents(), ", "), fmt::join(dst.extents(), ", "));
      }
    }
    check_distinct("copy", "dst", dst);
    if (!coincide(src, dst)) check_apart("copy", "dst", dst, "src", src);
    return element_count(dst);
  }

  std::unique_ptr<KernelSet> kernels(const Target& /*target*/) const override {
    return std::make_unique<CopyKernels>(statement());
  }
};

}  // namespace

}  // namespace tilejit::copy

std::unique_ptr<tilejit::Op> tilejit::op_of(const Statement<Copy>& statement) {
  return std::make_unique<copy::CopyOp>(statement);
}
