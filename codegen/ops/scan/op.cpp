#include "codegen/ops/scan/op.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/scan/bind.hpp"

namespace tilejit::scan {
namespace {

constexpr int64_t kMostTiles = 1 << 30;

void check_problem(const Scan& problem) {
  const Types types(problem);
  for (const auto& [key, dtype] : {std::pair{"dtype", types.in},
                                   {"out_dtype", types.out},
                                   {"accumulator", types.accumulator}}) {
    const bool is_number =
        size_of(dtype) <= 8 &&
        (is_integer(dtype) || (kind_of(dtype) == NumberKind::real && size_of(dtype) > 1));
    if (!is_number)
      refuse("scan: {} is {}, but must be an integer of up to 64 bits, f16, bf16, f32 or f64", key,
             name_of(dtype));
  }
  if (types.out == DType::boolean || types.accumulator == DType::boolean ||
      builtin_name_of(types.accumulator).empty()) {
    refuse(
        "scan: out_dtype is {} and the accumulator {}, but neither may be bool, and floats "
        "accumulate in f32 or f64",
        name_of(types.out), name_of(types.accumulator));
  }
  if (static_cast<size_t>(problem.combine) >= kOperators.size())
    refuse("scan: combine is no Scan::Operator");
  if ((problem.combine == Scan::Operator::custom) == problem.body.empty() ||
      problem.body.find('\0') != std::string::npos) {
    refuse(
        "scan: combine=custom needs a body, such as \"return a ^ b;\", and no other operator takes "
        "one");
  }
  if (problem.split < 1 || problem.split > Scan().split)
    refuse("scan: split is {}, but must be 1 to 2^31", problem.split);
}

void check_rows(std::string_view name, const Tensor& tensor) {
  check_extents("scan", name, tensor);
  if (tensor.rank() < 1 || tensor.rank() > 2 || !has_major(tensor, Major::row)) {
    refuse("scan: {} is {}, but must be one array or a matrix, with a stride of 1 along each row",
           name, describe(tensor));
  }
}

class ScanKernels : public KernelSet {
 public:
  ScanKernels(Statement<Scan> statement, Program program, const Target& target, bool is_portable)
      : statement_(std::move(statement)),
        program_(std::move(program)),
        has_tma_(target.has_tma() && !is_portable),
        has_clusters_(has_room_for_clusters(target) && !is_portable) {}

  int size() const override { return kClearKernel + 1; }

  KernelSource emit(int kernel) const override {
    return scan::emit(kernel, statement_.problem, program_, has_tma_);
  }

  void bind(const Call& call, Launcher launch) const override {
    Cut(statement_.problem, extent_at(call.tensor("in"), 0)).bind(call, has_clusters_, launch);
  }

  int explain(Json& report) const override {
    const Tensor example(nullptr, DType::u8, statement_.example.shape.value_or(Coord{1 << 20}));
    if (is_empty(example)) refuse("scan: the shape is empty, so no kernel is needed");
    const Cut cut(statement_.problem, extent_at(example, 0));
    report.update({{"accumulator", name_of(Types(statement_.problem).accumulator)},
                   {"threads", cut.tile().threads},
                   {"tile", cut.tile().elements},
                   {"shared_bytes", cut.tile().shared_bytes},
                   {"pieces", cut.pieces()},
                   {"tiles_per_piece", cut.tiles_per_piece()},
                   {"workspace_bytes", cut.workspace_bytes(extent_at(example, 1))}});
    return cut.kernel();
  }

 private:
  Statement<Scan> statement_;
  Program program_;
  bool has_tma_;
  bool has_clusters_;
};

class ScanOp : public StatedOp<Scan> {
 public:
  explicit ScanOp(const Statement<Scan>& statement, bool is_portable = false)
      : StatedOp(statement), is_portable_(is_portable) {
    check_problem(problem());
    if (const auto& shape = example().shape)
      check_rows("shape", Tensor(nullptr, DType::u8, *shape));
  }

  std::string read_files(FindFile find) override {
    program_ = read_program("scan", {.body = problem().body}, find);
    return program_.contents();
  }

  int64_t workspace_bytes(const Call& call) const override {
    const Tensor& in = call.tensor("in");
    check_rows("in", in);
    if (is_empty(in)) return 0;
    const Cut cut(problem(), extent_at(in, 0));
    if (extent_at(in, 1) > kMostTiles / cut.tiles_per_piece()) {
      refuse("scan: in is {}, which is over 2^30 tiles; scan fewer rows at once", describe(in));
    }
    return cut.workspace_bytes(extent_at(in, 1));
  }

  int64_t check(const Call& call) const override {
    const Types types(problem());
    call.allow_only({"in", "out", "initial", "workspace"});
    const Tensor& in = call.tensor("in", types.in);
    const Tensor& out = call.tensor("out", types.out);
    check_rows("out", out);
    if (!std::ranges::equal(in.extents(), out.extents())) {
      refuse("scan: in is [{}] and out is [{}], but they must have one shape",
             fmt::join(in.extents(), ", "), fmt::join(out.extents(), ", "));
    }
    check_distinct("scan", "out", out);
    if (!coincide(in, out)) check_apart("scan", "out", out, "in", in);
    call.element("initial", types.accumulator, 0);
    call.check_workspace(workspace_bytes(call));
    return element_count(in);
  }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    return std::make_unique<ScanKernels>(statement(), program_, target, is_portable_);
  }

 private:
  Program program_;
  bool is_portable_;
};

}  // namespace

std::unique_ptr<Op> make_portable_op(const Scan& problem) {
  return std::make_unique<ScanOp>(Statement<Scan>{problem}, /*is_portable=*/true);
}

}  // namespace tilejit::scan

std::unique_ptr<tilejit::Op> tilejit::op_of(const Statement<Scan>& statement) {
  return std::make_unique<scan::ScanOp>(statement);
}
