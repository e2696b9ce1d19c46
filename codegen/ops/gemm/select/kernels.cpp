#include "codegen/ops/gemm/select/kernels.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/conform/copies.hpp"
#include "codegen/ops/gemm/problem/trial.hpp"
#include "codegen/ops/gemm/select/checked_op.hpp"
#include "codegen/ops/gemm/select/pinned.hpp"
#include "codegen/ops/gemm/select/single_launch.hpp"

namespace tilejit::gemm {
namespace {

class SelectedKernels : public SingleLaunch, private Tunable {
 public:
  SelectedKernels(Statement<Gemm> statement, const Target& target, int64_t usual_batch)
      : SingleLaunch(statement.problem, target, usual_batch),
        statement_(std::move(statement)),
        usual_batch_(usual_batch) {}

  int size() const override { return static_cast<int>(selector_.kernels().size()); }

  std::vector<int> needed_for(Range m) const override {
    m = checked_range(m);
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

  std::vector<int> core() const override { return selector_.core(); }

  int explain(Json& report) const override {
    const Work work = stated_work();
    const int64_t m = statement_.sizes.first;
    const Pipeline& pipeline = pipeline_when_packed(work);
    const Choice choice = choose(m, work, pipeline);
    const Schedule& schedule = choice.schedule;
    const StageLayout stage = kernel_at(choice.kernel).specs().stage;

    report["path"] = why_chosen(pipeline);
    report.update(summary_of({choice, selector_.estimate(choice, work)}));
    report["tuned"] = tuned_for(m, work, pipeline) != nullptr;
    report["grid"] = {work.batch, schedule.unit_rows, schedule.unit_columns};
    report["threads"] = schedule.threads;
    report["stages"] = schedule.stages;
    report["shared_bytes"] = schedule.shared_bytes;
    report["a_tile"] = to_string(stage.a);
    report["b_tile"] = to_string(stage.b);
    constexpr size_t kShown = 6;
    const std::vector<Candidate> ranked = selector_.rank(work, pipeline);
    for (const Candidate& candidate : llvm::ArrayRef<Candidate>(ranked).take_front(kShown))
      report["fastest_by_model"].push_back(summary_of(candidate));
    return choice.kernel;
  }

  void visit_tunable(Range m, TunableVisitor visit) override {
    const Gemm& problem = statement_.problem;
    if (problem.n > 0 && problem.k > 0) visit(*this, checked_range(m));
  }

 private:
  struct Tuned {
    Range m;
    int kernel;
    Cluster cluster;
  };

  Json identity_of(const Gemm& problem) const {
    Json object = entry_of(problem);
    object.erase("m");
    if (usual_batch_ != 1) object["batch"] = usual_batch_;
    return object;
  }

  Json identity() const override { return identity_of(in_order_of_use(statement_.problem)); }
  Json identity_as_stated() const override { return identity_of(statement_.problem); }

  Range bucket_of(int64_t m) const override { return selector_.sizes_like(m); }

  int64_t usual_size(int64_t m) const override {
    // The last bucket runs to sizes that no GPU has the memory for.
    const int64_t last = bucket_of(m).last;
    return last < kMaxExtent ? last : round_up(m, 64);
  }

  std::vector<Contender> contenders(int64_t m, int count) const override {
    const Work work = selector_.work(usual_batch_, m);
    const Pipeline& pipeline = pipeline_when_packed(work);
    std::vector<Contender> found;
    const auto add = [&](const Choice& choice) {
      const auto& kernel = selector_.kernels()[choice.kernel];
      const std::string name = config_name(kernel->tile(), choice.schedule.cluster);
      if (std::ssize(found) == count || (!found.empty() && name == found.front().config)) return;
      found.push_back({name, selector_.estimate(choice, work).microseconds,
                       make_pinned_op(statement_.problem, kernel, choice.schedule.cluster)});
    };
    add(selector_.select(work, pipeline));
    for (const Candidate& candidate : selector_.rank(work, pipeline)) add(candidate.choice);
    return found;
  }

  std::vector<TrialOperand> trial_operands(int64_t m) const override {
    const bool is_aligned = ends_up_aligned(selector_.work(usual_batch_, m));
    return gemm::trial_operands(operands_, usual_batch_, m, is_aligned ? 16 : 1);
  }

  void adopt(Range m, std::string_view config) override {
    const auto found = selector_.find_config(config);
    if (!found) refuse("{} is no config of this problem on this GPU", quote(config));
    tuned_.push_back({m, found->first, found->second});
  }

  const Kernel& kernel_at(int index) const override { return *selector_.kernels()[index]; }

  const Tuned* tuned_for(int64_t m, const Work& work, const Pipeline& pipeline) const {
    if (!selector_.is_usual(work)) return nullptr;
    if (is_masked()) m = work.m;
    const auto found = std::ranges::find_if(tuned_, [&](const Tuned& tuned) {
      return tuned.m.first <= m && m <= tuned.m.last &&
             &kernel_at(tuned.kernel).pipeline() == &pipeline;
    });
    return found == tuned_.end() ? nullptr : &*found;
  }

  Choice choose(int64_t m, const Work& work, const Pipeline& pipeline) const override {
    if (const Tuned* tuned = tuned_for(m, work, pipeline))
      return selector_.choice_of(tuned->kernel, tuned->cluster, work);
    return selector_.select(work, pipeline);
  }

  /// Whether packed inputs, which is how `tilejit run` makes them, are aligned or are copied first.
  bool ends_up_aligned(const Work& work) const {
    const auto is_fine = [&](bool is_weights, Major major, int64_t rows) {
      return (major == Major::row ? work.k : rows) % 8 == 0 ||
             conform::is_copied(worth_of_copy(variant_, is_weights), rows * work.k);
    };
    return is_fine(false, variant_.a_major, work.m) && is_fine(true, variant_.b_major, work.n);
  }

  const Pipeline& pipeline_when_packed(const Work& work) const {
    return ends_up_aligned(work) ? *selector_.pipelines().front() : *selector_.pipelines().back();
  }

  std::string why_chosen(const Pipeline& chosen) const {
    const Pipeline& fastest = **std::ranges::find_if(
        pipelines(), [&](const Pipeline* pipeline) { return pipeline->takes(variant_); });
    const std::string_view name = chosen.description().name;
    if (&chosen == &fastest) return fmt::format("{}: {}", name, chosen.description().instructions);
    if (selector_.pipelines().front() == &fastest)
      return fmt::format("{}: packed, {}", name, fastest.description().unreadable);
    return fmt::format("{}: {}", name, fastest.description().needs);
  }

  Json summary_of(const Candidate& candidate) const {
    const auto& [kernel, schedule] = candidate.choice;
    return {{"tile", name_of(kernel_at(kernel).tile())},
            {"cluster", name_of(schedule.cluster)},
            {"blocks", schedule.blocks},
            {"waves", schedule.waves},
            {"limit", candidate.estimate.limit},
            {"model_us", std::round(candidate.estimate.microseconds * 100) / 100}};
  }

  Work stated_work() const {
    const Range m = statement_.sizes;
    if (m.first != m.last) {
      refuse("gemm: m is {}..{}, but each m may have its own kernel; give one", m.first, m.last);
    }
    if (m.first == 0 || statement_.problem.n == 0 || statement_.example.batch == 0) {
      refuse("gemm: m, n or batch is 0, so the output is empty and no kernel is needed");
    }
    return selector_.work(statement_.example.batch, m.first);
  }

  Statement<Gemm> statement_;
  int64_t usual_batch_;
  std::vector<Tuned> tuned_;
};

}  // namespace

std::unique_ptr<KernelSet> selected_kernels(const Statement<Gemm>& statement, const Target& target,
                                            int64_t usual_batch) {
  return std::make_unique<SelectedKernels>(statement, target, usual_batch);
}

}  // namespace tilejit::gemm
