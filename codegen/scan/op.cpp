#include "codegen/scan/op.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "codegen/fields.hpp"
#include "codegen/refuse.hpp"
#include "codegen/scan/bind.hpp"
#include "codegen/views.hpp"

namespace tilejit::scan {
namespace {

constexpr int64_t kMostTiles = 1 << 30;

struct Statement {
  Scan problem;
  bool is_portable = false;

  // The call that is emitted, explained or run.
  std::optional<Coord> shape = std::nullopt;
  bool is_exclusive = false;
};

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
  ScanKernels(Statement statement, const Target& target)
      : statement_(std::move(statement)), has_tma_(target.has_tma() && !statement_.is_portable) {}

  int size() const override { return kClearKernel + 1; }

  KernelSource emit(int kernel) const override {
    return scan::emit(kernel, statement_.problem, has_tma_);
  }

  void bind(const Call& call, Launcher launch) const override {
    Cut(statement_.problem, extent_at(call.tensor("in"), 0)).bind(call, has_tma_, launch);
  }

  int explain(Json& report) const override {
    const Tensor example(nullptr, DType::u8, statement_.shape.value_or(Coord{1 << 20}));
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
  Statement statement_;
  bool has_tma_;
};

class ScanOp : public Op {
 public:
  explicit ScanOp(Statement statement) : statement_(std::move(statement)) {
    check_problem(statement_.problem);
    if (statement_.shape) check_rows("shape", Tensor(nullptr, DType::u8, *statement_.shape));
  }

  Json to_json() const override {
    Json object = entry_for({});
    if (statement_.shape) object["shape"] = tilejit::to_json(*statement_.shape);
    if (statement_.is_exclusive) object["exclusive"] = true;
    return object;
  }

  Json entry_for(Range /*sizes*/) const override {
    const Scan& problem = statement_.problem;
    const Types types(problem);
    Json object = {{"op", "scan"}, {"dtype", name_of(types.in)}};
    if (types.out != types.in) object["out_dtype"] = name_of(types.out);
    if (types.accumulator != Types({types.in, types.out}).accumulator)
      object["accumulator"] = name_of(types.accumulator);
    if (problem.combine != Scan::Operator::sum)
      object["combine"] = kOperators[static_cast<size_t>(problem.combine)];
    if (!problem.body.empty()) object["body"] = problem.body;
    if (problem.split != Scan().split) object["split"] = problem.split;
    return object;
  }

  int64_t workspace_bytes(const Call& call) const override {
    const Tensor& in = call.tensor("in");
    check_rows("in", in);
    if (is_empty(in)) return 0;
    const Cut cut(statement_.problem, extent_at(in, 0));
    if (extent_at(in, 1) > kMostTiles / cut.tiles_per_piece()) {
      refuse("scan: in is {}, which is over 2^30 tiles; scan fewer rows at once", describe(in));
    }
    return cut.workspace_bytes(extent_at(in, 1));
  }

  int64_t check(const Call& call) const override {
    const Types types(statement_.problem);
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
    return std::make_unique<ScanKernels>(statement_, target);
  }

 private:
  Statement statement_;
};

}  // namespace

std::unique_ptr<Op> read(const Json& object) {
  const Fields fields(object, "scan",
                      {"op", "dtype", "out_dtype", "accumulator", "combine", "body", "split",
                       "shape", "exclusive"});
  Statement statement = {
      .problem = {.dtype = fields.dtype("dtype"),
                  .combine = static_cast<Scan::Operator>(fields.choice("combine", kOperators, 0)),
                  .body = fields.text("body", ""),
                  .split = fields.integer("split", Scan().split)},
      .is_exclusive = fields.flag("exclusive")};
  if (fields.has("out_dtype")) statement.problem.out_dtype = fields.dtype("out_dtype");
  if (fields.has("accumulator")) statement.problem.accumulator = fields.dtype("accumulator");
  if (fields.has("shape")) statement.shape = fields.coord("shape");
  return std::make_unique<ScanOp>(std::move(statement));
}

std::unique_ptr<Op> make_portable_op(const Scan& problem) {
  return std::make_unique<ScanOp>(Statement{problem, /*is_portable=*/true});
}

}  // namespace tilejit::scan

std::unique_ptr<tilejit::Op> tilejit::make_op(const Scan& problem, Range /*sizes*/) {
  return std::make_unique<scan::ScanOp>(scan::Statement{problem});
}
