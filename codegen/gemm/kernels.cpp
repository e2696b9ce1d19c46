#include "codegen/gemm/kernels.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "codegen/arithmetic.hpp"
#include "codegen/gemm/bind.hpp"
#include "codegen/gemm/emit.hpp"
#include "codegen/gemm/op.hpp"
#include "codegen/gemm/schedule.hpp"
#include "codegen/gemm/select.hpp"
#include "codegen/gemm/trial.hpp"
#include "codegen/refuse.hpp"

namespace tilejit::gemm {
namespace {

/// Such as "large_m_128x256x64/2x1". Tuning records hold these names.
std::string config_name(const Tile& tile, Cluster cluster) {
  return fmt::format("{}/{}", name_of(tile), name_of(cluster));
}

Json describe(const Footprint& kernel, const Candidate& candidate) {
  return {{"tile", name_of(kernel.tile)},
          {"cluster", name_of(candidate.choice.schedule.cluster)},
          {"blocks", candidate.choice.schedule.blocks},
          {"waves", candidate.choice.schedule.waves},
          {"limit", candidate.estimate.limit},
          {"model_us", std::round(candidate.estimate.microseconds * 100) / 100}};
}

class GemmKernels : public KernelSet, private Tunable {
 public:
  GemmKernels(Statement statement, const Target& target)
      : statement_(std::move(statement)),
        selector_(statement_.problem, target, statement_.usual_batch) {}

  int size() const override { return static_cast<int>(selector_.kernels().size()); }

  std::vector<int> needed_for(Range m) const override {
    m = checked_range(m);
    if (statement_.pin) return {0};
    std::vector<int> needed = selector_.needed_for(m);
    // A masked call may expect any number of rows, however many it has room for.
    if (is_masked()) m.first = 0;
    for (const Tuned& tuned : tuned_) {
      if (tuned.m.first <= m.last && m.first <= tuned.m.last &&
          !llvm::is_contained(needed, tuned.kernel))
        needed.push_back(tuned.kernel);
    }
    return needed;
  }

  KernelSource emit(int kernel) const override {
    return gemm::emit(footprint(kernel).tile, statement_.variant);
  }

  void bind(const Call& call, Launcher launch) const override {
    const Variant& variant = statement_.variant;
    const CallMatrices operands = matrices_of(variant, call);
    const int64_t expected_rows = is_masked() ? call.integer("expected_rows", 0) : 0;
    Work work = selector_.work(operands.out.batch, operands.out.lines, call.options.sm_budget,
                               expected_rows);
    work.constant_weights = call.options.constant_weights && call.options.overlap;
    const Choice choice =
        choose(operands.out.lines, work, selector_.path(operands.inputs_suit_tma()));
    gemm::bind({statement_.problem, variant, call, operands, work, choice.kernel,
                footprint(choice.kernel), choice.schedule},
               launch);
  }

  int explain(Json& report) const override {
    const Work work = stated_work();
    const Path path = path_when_packed(work);
    const Choice choice = choose(statement_.m.first, work, path);
    const Footprint& kernel = footprint(choice.kernel);
    const Specs specs = make_specs(kernel.tile, statement_.variant);

    report["path"] = path == Path::hopper ? "hopper: TMA and wgmma"
                     : selector_.path(true) == Path::hopper
                         ? "general: packed, a or b has a pitch that is no multiple of 16 bytes"
                         : "general: TMA and wgmma need a Hopper GPU, and a K of at least 1";
    report.update(describe(kernel, {choice, estimate(kernel, choice.schedule, work)}));
    report["tuned"] = tuned_for(statement_.m.first, work, path) != nullptr;
    report["grid"] = {work.batch, choice.schedule.unit_rows, choice.schedule.unit_columns};
    report["threads"] = kernel.threads;
    report["stages"] = choice.schedule.stages;
    report["shared_bytes"] = kernel.shared_bytes(choice.schedule.stages);
    report["a_tile"] = to_string(specs.a);
    report["b_tile"] = to_string(specs.b);
    constexpr size_t kShown = 6;
    const std::vector<Candidate> ranked = selector_.rank(work, path);
    for (const Candidate& candidate : llvm::ArrayRef<Candidate>(ranked).take_front(kShown)) {
      report["fastest_by_model"].push_back(describe(footprint(candidate.choice.kernel), candidate));
    }
    return choice.kernel;
  }

  void visit_tunable(Range m, TunableVisitor visit) override {
    const Gemm& problem = statement_.problem;
    if (!statement_.pin && problem.n > 0 && problem.k > 0) visit(*this, checked_range(m));
  }

 private:
  struct Tuned {
    Range m;
    int kernel;
    Cluster cluster;
  };

  Json identity() const override {
    Json object = entry_of(statement_.problem, {});
    object.erase("m");
    if (statement_.usual_batch != 1) object["batch"] = statement_.usual_batch;
    return object;
  }

  Range bucket_of(int64_t m) const override { return selector_.sizes_like(m); }

  int64_t usual_size(int64_t m) const override {
    // The last bucket runs to sizes that no GPU has the memory for.
    const int64_t last = bucket_of(m).last;
    return last < kMaxExtent ? last : round_up(m, 64);
  }

  std::vector<Contender> contenders(int64_t m, int count) const override {
    const Work work = selector_.work(statement_.usual_batch, m);
    const Path path = path_when_packed(work);
    std::vector<Contender> found;
    const auto add = [&](const Choice& choice) {
      const Footprint& kernel = footprint(choice.kernel);
      const std::string name = config_name(kernel.tile, choice.schedule.cluster);
      if (std::ssize(found) == count || (!found.empty() && name == found.front().config)) return;
      found.push_back({name, estimate(kernel, choice.schedule, work).microseconds,
                       make_pinned_op(statement_.problem, kernel.tile, choice.schedule.cluster)});
    };
    add(selector_.select(work, path));
    for (const Candidate& candidate : selector_.rank(work, path)) add(candidate.choice);
    return found;
  }

  std::vector<TrialOperand> trial_operands(int64_t m) const override {
    return gemm::trial_operands(statement_.problem, statement_.usual_batch, m);
  }

  void adopt(Range m, std::string_view config) override {
    for (int index = 0; index < size(); ++index) {
      const Footprint& kernel = footprint(index);
      const Path path = path_of(kernel.tile);
      for (const Cluster cluster : kClusters) {
        if (config == config_name(kernel.tile, cluster) && kernel.allows(cluster) &&
            path == selector_.path(path == Path::hopper)) {
          tuned_.push_back({m, index, cluster});
          return;
        }
      }
    }
    refuse("{} is no config of this problem on this GPU", quote(config));
  }

  bool is_masked() const { return statement_.variant.grouping == Grouping::masked; }

  const Footprint& footprint(int kernel) const {
    return statement_.pin ? statement_.pin->kernel : selector_.kernels()[kernel];
  }

  const Tuned* tuned_for(int64_t m, const Work& work, Path path) const {
    if (!selector_.is_usual(work)) return nullptr;
    if (is_masked()) m = work.m;
    const auto found = std::ranges::find_if(tuned_, [&](const Tuned& tuned) {
      return tuned.m.first <= m && m <= tuned.m.last &&
             path_of(footprint(tuned.kernel).tile) == path;
    });
    return found == tuned_.end() ? nullptr : &*found;
  }

  Choice choose(int64_t m, const Work& work, Path path) const {
    if (const auto& pin = statement_.pin)
      return {0, make_schedule(pin->kernel, pin->cluster, work)};
    if (const Tuned* tuned = tuned_for(m, work, path))
      return selector_.choice_of(tuned->kernel, tuned->cluster, work);
    return selector_.select(work, path);
  }

  /// For operands as `tilejit run` and the tuner make them.
  Path path_when_packed(const Work& work) const {
    const auto is_aligned = [&](Major major, int64_t rows) {
      const auto [lines, length] =
          major == Major::row ? std::pair{rows, work.k} : std::pair{work.k, rows};
      return length % 8 == 0 || (lines == 1 && work.batch == 1);
    };
    return selector_.path(is_aligned(statement_.problem.a_major, work.m) &&
                          is_aligned(statement_.problem.b_major, work.n));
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
  std::vector<Tuned> tuned_;
};

}  // namespace

std::unique_ptr<KernelSet> make_kernels(const Statement& statement, const Target& target) {
  return std::make_unique<GemmKernels>(statement, target);
}

}  // namespace tilejit::gemm
