#include "codegen/gemm/op.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "codegen/fields.hpp"
#include "codegen/gemm/bind.hpp"
#include "codegen/gemm/emit.hpp"
#include "codegen/gemm/operands.hpp"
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
  GemmKernels(const Statement& statement, const Target& target)
      : statement_(statement), selector_(statement_.problem, target) {}

  int size() const override { return static_cast<int>(selector_.kernels().size()); }

  std::vector<int> needed_for(Range m) const override {
    m = within_limits(m);
    check_range(m);
    return statement_.pin ? std::vector{0} : selector_.needed_for(m);
  }

  KernelSource emit(int kernel) const override {
    return gemm::emit(footprint(kernel).tile, variant_of(statement_.problem));
  }

  void bind(const Call& call, Launcher launch) const override {
    const CallMatrices operands = matrices_of(statement_.problem, call);
    Work work = selector_.work(operands.out.batch, operands.out.lines, call.options.sm_budget);
    work.constant_weights = call.options.constant_weights && call.options.overlap;
    const Choice choice = choose(work, operands.a.suits_tma() && operands.b.suits_tma());
    gemm::bind(choice.kernel, footprint(choice.kernel), choice.schedule, work, operands,
               call.options.overlap, launch);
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
    const Specs specs = make_specs(kernel.tile, variant_of(problem));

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
  explicit GemmOp(const Statement& statement) : statement_(statement) {
    check_problem(statement_.problem);
    check_range(statement_.m);
    check_extent("batch", statement_.batch);
    check_spans(statement_.problem, statement_.batch, statement_.m.first);
  }

  Json to_json() const override {
    Json object = entry_for(statement_.m);
    if (statement_.batch != 1) object["batch"] = statement_.batch;
    return object;
  }

  Json entry_for(Range m) const override {
    const Gemm& problem = statement_.problem;
    Json object = {{"op", "gemm"},
                   {"m", tilejit::to_json(within_limits(m))},
                   {"n", problem.n},
                   {"k", problem.k},
                   {"dtype", name_of(problem.dtype)}};
    if (problem.out_dtype == DType::f32) object["out_dtype"] = "f32";
    if (problem.a_major == Major::column) object["a_major"] = "column";
    if (problem.b_major == Major::column) object["b_major"] = "column";
    if (problem.sm_budget != 0) object["sm_budget"] = problem.sm_budget;
    return object;
  }

  Range sizes() const override { return statement_.m; }

  int64_t check(const Call& call) const override { return check_call(statement_.problem, call); }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    return std::make_unique<GemmKernels>(statement_, target);
  }

 private:
  Statement statement_;
};

}  // namespace

std::unique_ptr<Op> read(const Json& object) {
  const Fields fields(
      object, "gemm",
      {"op", "m", "n", "k", "dtype", "out_dtype", "a_major", "b_major", "batch", "sm_budget"});
  const Range m = fields.range("m");
  Gemm problem = {.n = fields.integer("n"),
                  .k = fields.integer("k"),
                  .dtype = fields.dtype("dtype"),
                  .a_major = fields.major("a_major"),
                  .b_major = fields.major("b_major"),
                  .sm_budget = fields.small_integer("sm_budget", 0)};
  if (fields.has("out_dtype")) problem.out_dtype = fields.dtype("out_dtype");
  return std::make_unique<GemmOp>(Statement{problem, m, fields.integer("batch", 1)});
}

std::unique_ptr<Op> make_pinned_op(const Gemm& problem, const Tile& tile, Pairing pairing) {
  const Footprint kernel = footprint_of(tile, make_specs(tile, variant_of(problem)));
  if (!kernel.allows(pairing)) refuse("gemm: {} cannot {}", name_of(tile), name_of(pairing));
  return std::make_unique<GemmOp>(Statement{problem, {}, 1, Pin{kernel, pairing}});
}

}  // namespace tilejit::gemm

std::unique_ptr<tilejit::Op> tilejit::make_op(const Gemm& problem, Range m) {
  return std::make_unique<gemm::GemmOp>(gemm::Statement{problem, m});
}
