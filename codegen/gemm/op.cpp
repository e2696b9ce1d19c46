#include "codegen/gemm/op.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "codegen/fields.hpp"
#include "codegen/gemm/bind.hpp"
#include "codegen/gemm/emit.hpp"
#include "codegen/gemm/operands.hpp"
#include "codegen/gemm/quantize_later.hpp"
#include "codegen/gemm/schedule.hpp"
#include "codegen/gemm/select.hpp"
#include "codegen/refuse.hpp"

namespace tilejit::gemm {
namespace {

struct Pin {
  Footprint kernel;
  Pairing pairing;
};

struct Statement {
  Gemm problem;
  Range m;
  int64_t batch = 1;
  std::optional<Pin> pin = std::nullopt;
  Variant variant = variant_of(problem);
};

Range within_limits(Range m) { return m == kEverySize ? Range{0, kMaxExtent} : m; }

void check_range(Range m) {
  check_extent("m", m.first);
  check_extent("m", m.last);
  if (m.first > m.last) refuse("gemm: m is {}..{}, but a range must ascend", m.first, m.last);
}

Json describe(const Footprint& kernel, const Candidate& candidate) {
  return {{"tile", name_of(kernel.tile)},
          {"pairing", name_of(candidate.choice.schedule.pairing)},
          {"blocks", candidate.choice.schedule.blocks},
          {"waves", candidate.choice.schedule.waves},
          {"limit", candidate.estimate.limit},
          {"model_us", std::round(candidate.estimate.microseconds * 100) / 100}};
}

class GemmKernels : public KernelSet {
 public:
  GemmKernels(Statement statement, const Target& target)
      : statement_(std::move(statement)), selector_(statement_.problem, target) {}

  int size() const override { return static_cast<int>(selector_.kernels().size()); }

  std::vector<int> needed_for(Range m) const override {
    m = within_limits(m);
    check_range(m);
    return statement_.pin ? std::vector{0} : selector_.needed_for(m);
  }

  KernelSource emit(int kernel) const override {
    return gemm::emit(footprint(kernel).tile, statement_.variant);
  }

  void bind(const Call& call, Launcher launch) const override {
    const Variant& variant = statement_.variant;
    const CallMatrices operands = matrices_of(variant, call);
    const int64_t expected_rows =
        variant.grouping == Grouping::masked ? call.integer("expected_rows", 0) : 0;
    Work work = selector_.work(operands.out.batch, operands.out.lines, call.options.sm_budget,
                               expected_rows);
    // Which of the groups' weights a block needs is not known until the wait.
    work.constant_weights =
        call.options.constant_weights && call.options.overlap && !variant.is_grouped();
    const Choice choice = choose(work, operands.inputs_suit_tma());
    gemm::bind({statement_.problem, variant, call, operands, work, choice.kernel,
                footprint(choice.kernel), choice.schedule},
               launch);
  }

  int explain(Json& report) const override {
    const Work work = stated_work();
    const Gemm& problem = statement_.problem;
    // Packed operands are assumed, as `tilejit run` makes them.
    const auto is_aligned = [&](Major major, int64_t rows) {
      const auto [lines, length] =
          major == Major::row ? std::pair{rows, work.k} : std::pair{work.k, rows};
      return length % 8 == 0 || (lines == 1 && work.batch == 1);
    };
    const bool suits_tma =
        is_aligned(problem.a_major, work.m) && is_aligned(problem.b_major, work.n);
    const Choice choice = choose(work, suits_tma);
    const Footprint& kernel = footprint(choice.kernel);
    const Specs specs = make_specs(kernel.tile, statement_.variant);

    report["path"] = selector_.path(suits_tma) == Path::hopper ? "hopper: TMA and wgmma"
                     : selector_.path(true) == Path::hopper
                         ? "general: packed, a or b has a pitch that is no multiple of 16 bytes"
                         : "general: TMA and wgmma need a Hopper GPU, and a K of at least 1";
    report.update(describe(kernel, {choice, estimate(kernel, choice.schedule, work)}));
    report["grid"] = {work.batch, choice.schedule.unit_rows, choice.schedule.unit_columns};
    report["cluster"] = choice.schedule.cluster();
    report["threads"] = kernel.threads;
    report["stages"] = choice.schedule.stages;
    report["shared_bytes"] = kernel.shared_bytes(choice.schedule.stages);
    report["a_tile"] = to_string(specs.a);
    report["b_tile"] = to_string(specs.b);
    constexpr size_t kShown = 6;
    const std::vector<Candidate> ranked = selector_.rank(work, selector_.path(suits_tma));
    for (const Candidate& candidate : llvm::ArrayRef<Candidate>(ranked).take_front(kShown)) {
      report["fastest_by_model"].push_back(describe(footprint(candidate.choice.kernel), candidate));
    }
    return choice.kernel;
  }

 private:
  const Footprint& footprint(int kernel) const {
    return statement_.pin ? statement_.pin->kernel : selector_.kernels()[kernel];
  }

  Choice choose(const Work& work, bool suits_tma) const {
    const std::optional<Pin>& pin = statement_.pin;
    if (!pin) return selector_.select(work, selector_.path(suits_tma));
    return {0, make_schedule(pin->kernel, pin->pairing, work)};
  }

  Work stated_work() const {
    const Range m = statement_.m;
    if (m.first != m.last) {
      refuse("gemm: m is {}..{}, but each m may have its own kernel; give one", m.first, m.last);
    }
    if (m.first == 0 || statement_.problem.n == 0 || statement_.batch == 0) {
      refuse("gemm: m, n or batch is 0, so the output is empty and no kernel is needed");
    }
    return selector_.work(statement_.batch, m.first);
  }

  Statement statement_;
  Selector selector_;
};

class GemmOp : public Op {
 public:
  explicit GemmOp(Statement statement) : statement_(std::move(statement)) {
    check_range(statement_.m);
    check_extent("batch", statement_.batch);
    if (statement_.variant.is_grouped() && statement_.batch != 1) {
      refuse("gemm: batch is {}, but groups take no batch", statement_.batch);
    }
    check_spans(statement_.problem, statement_.batch, statement_.m.first);
  }

  Json to_json() const override {
    Json object = entry_for(statement_.m);
    if (statement_.batch != 1) object["batch"] = statement_.batch;
    return object;
  }

  Json entry_for(Range m) const override { return entry_of(statement_.problem, within_limits(m)); }

  Range sizes() const override { return statement_.m; }

  int64_t check(const Call& call) const override {
    const int64_t m = check_call(statement_.problem, statement_.variant, call);
    if (may_quantize_later()) call.check_workspace(workspace_bytes(call));
    return m;
  }

  int64_t workspace_bytes(const Call& call) const override {
    return may_quantize_later() ? bytes_to_quantize_later(call) : 0;
  }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    auto fused = std::make_unique<GemmKernels>(statement_, target);
    if (!may_quantize_later()) return fused;
    const Statement in_f32 = {with_f32_output(statement_.problem), statement_.m, statement_.batch};
    return quantizing_later(std::move(fused), std::make_unique<GemmKernels>(in_f32, target),
                            statement_.m, target);
  }

 private:
  bool may_quantize_later() const {
    return is_fp8(statement_.variant.out_dtype) && !statement_.variant.is_grouped() &&
           !statement_.pin;
  }

  Statement statement_;
};

}  // namespace

std::unique_ptr<Op> read(const Json& object) {
  const Fields fields = fields_of(object);
  const Range m = fields.range("m");
  return std::make_unique<GemmOp>(Statement{problem_of(object), m, fields.integer("batch", 1)});
}

std::unique_ptr<Op> make_pinned_op(const Gemm& problem, const Tile& tile, Pairing pairing) {
  const Footprint kernel = footprint_of(tile, variant_of(problem));
  if (!kernel.allows(pairing)) refuse("gemm: {} cannot {}", name_of(tile), name_of(pairing));
  return std::make_unique<GemmOp>(Statement{problem, {}, 1, Pin{kernel, pairing}});
}

}  // namespace tilejit::gemm

std::unique_ptr<tilejit::Op> tilejit::make_op(const Gemm& problem, Range m) {
  return std::make_unique<gemm::GemmOp>(gemm::Statement{problem, m});
}
