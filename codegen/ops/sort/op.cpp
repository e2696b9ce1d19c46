#include "codegen/ops/sort/op.hpp"

#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/sort/bind.hpp"

namespace tilejit::sort {
namespace {

constexpr uint64_t kMostRuns = 1 << 30;

void check_problem(const Sort& problem) {
  if (size_of(problem.dtype) > 8 || kind_of(problem.dtype) == NumberKind::complex) {
    refuse(
        "sort: dtype, that of the keys, is {}, but must be an integer or a real of up to 64 bits",
        name_of(problem.dtype));
  }
  if (!problem.max_key) return;
  if (!is_integer(problem.dtype))
    refuse("sort: max_key is for integer keys, not {}", name_of(problem.dtype));
  element_of(*problem.max_key, problem.dtype, "sort", "max_key");
}

const Tensor& checked_array(const Call& call, std::string_view name, DType dtype, int64_t length) {
  const Tensor& tensor = call.tensor(name, dtype);
  if (!is_packed(tensor) || tensor.rank() != 1 || element_count(tensor) != length) {
    refuse("sort: {} is {}, but must be a packed array of {}", name, describe(tensor), length);
  }
  return tensor;
}

/// Refuses an output of positions whose dtype cannot hold the largest position.
void check_positions(std::string_view name, DType dtype, int64_t largest) {
  if (!is_integer(dtype))
    refuse("sort: {} holds positions, so it must be an integer, not {}", name, name_of(dtype));
  element_of(largest, dtype, "sort", name == "starts" ? "the last of starts" : "the last index");
}

class SortKernels : public KernelSet {
 public:
  SortKernels(const Statement<Sort>& statement, const Target& target)
      : statement_(statement), target_(target) {}

  int size() const override { return kKernels; }

  KernelSource emit(int kernel) const override {
    return sort::emit(Kernel::numbered(kernel), statement_.problem, target_);
  }

  void bind(const Call& call, Launcher launch) const override {
    Passes(statement_.problem, element_count(call.tensor("keys")), call.has("out_keys"))
        .bind(call, target_, launch);
  }

  int explain(Json& report) const override {
    const Passes passes(statement_.problem, statement_.example.length.value_or(1 << 20), true);
    const Shape shape = shape_of(passes.scatter_kernel(), statement_.problem, target_);
    report.update({{"passes", passes.count()},
                   {"threads", shape.threads},
                   {"tile", shape.tile()},
                   {"tiles", passes.tiles(target_)},
                   {"shared_bytes", shape.shared_bytes},
                   {"workspace_bytes", passes.workspace_bytes()}});
    return passes.scatter_kernel().number();
  }

 private:
  Statement<Sort> statement_;
  Target target_;
};

class SortOp : public StatedOp<Sort> {
 public:
  explicit SortOp(const Statement<Sort>& statement) : StatedOp(statement) {
    check_problem(statement.problem);
    check_extents("sort", "length", Tensor(nullptr, DType::u8, {example().length.value_or(0)}));
  }

  int64_t workspace_bytes(const Call& call) const override {
    check_extents("sort", "keys", call.tensor("keys"));
    return Passes(problem(), element_count(call.tensor("keys")), call.has("out_keys"))
        .workspace_bytes();
  }

  int64_t check(const Call& call) const override {
    const Sort& problem = statement().problem;
    call.allow_only({"keys", "out_keys", "values", "out_values", "starts", "workspace"});
    const int64_t length = element_count(call.tensor("keys", problem.dtype));
    checked_array(call, "keys", problem.dtype, length);
    if (call.has("out_keys")) checked_array(call, "out_keys", problem.dtype, length);
    if (problem.value_dtype) {
      checked_array(call, "out_values", *problem.value_dtype, length);
      if (call.has("values")) {
        checked_array(call, "values", *problem.value_dtype, length);
      } else {
        check_positions("out_values", *problem.value_dtype, std::max<int64_t>(length - 1, 0));
      }
    } else if (call.has("values") || call.has("out_values")) {
      refuse("sort: values need the problem's value_dtype, and out_values");
    } else if (!call.has("out_keys") && !call.has("starts")) {
      refuse("sort: there is no output; give out_keys, out_values or starts");
    }
    if (call.has("starts")) check_starts(call, length);
    call.check_outputs({"out_keys", "out_values", "starts"});
    call.check_workspace(workspace_bytes(call));
    return call.has("starts") ? std::max<int64_t>(length, 1) : length;
  }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    return std::make_unique<SortKernels>(statement(), target);
  }

 private:
  void check_starts(const Call& call, int64_t length) const {
    const uint64_t max_key = problem().max_key.value_or(kMostRuns);
    if (max_key >= kMostRuns) refuse("sort: starts needs a max_key under 2^30");
    const DType dtype = call.tensor("starts").dtype() == DType::i64 ? DType::i64 : DType::i32;
    checked_array(call, "starts", dtype, static_cast<int64_t>(max_key) + 2);
    check_positions("starts", dtype, length);
  }
};

}  // namespace

}  // namespace tilejit::sort

std::unique_ptr<tilejit::Op> tilejit::op_of(const Statement<Sort>& statement) {
  return std::make_unique<sort::SortOp>(statement);
}
