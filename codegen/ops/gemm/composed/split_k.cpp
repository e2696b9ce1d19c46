#include "codegen/ops/gemm/composed/split_k.hpp"

#include <deque>

#include <nlohmann/json.hpp>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/composed_kernels.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/composed/sum_parts.hpp"
#include "codegen/ops/gemm/problem/args.hpp"
#include "codegen/ops/gemm/select/checked_op.hpp"
#include "codegen/ops/gemm/select/kernels.hpp"
#include "codegen/ops/gemm/select/selector.hpp"

namespace tilejit::gemm {
namespace {

constexpr int kMostParts = 32;

/// Each part starts on a line of 128 bytes.
constexpr int64_t kPartRun = 64;

/// The parts' sums must stay in L2 for the second launch.
constexpr int64_t kMostSums = 1 << 22;
constexpr int64_t kMostRowsToSplit = 4096;

Gemm part_of(const Gemm& whole, int count) {
  return {whole.n,       whole.k / count, whole.dtype,    DType::f32,
          whole.a_major, whole.b_major,   whole.sm_budget};
}

/// A matrix as the batch of its parts.
Tensor in_parts(const Tensor& matrix, int count) {
  const int64_t depth = extent_at(matrix, 0) / count;
  return {matrix.data(),
          matrix.dtype(),
          {count, extent_at(matrix, 1), depth},
          {depth * stride_at(matrix, 0), stride_at(matrix, 1), stride_at(matrix, 0)}};
}

/// How many parts each M gets. That fixes a result's bits, so it depends on the problem alone, and
/// not on the GPU, the call's options or tuning.
class Splits {
 public:
  explicit Splits(const Gemm& problem)
      : n_(problem.n), ways_plus_one_(bucket_of(kMostRowsToSplit) + 1) {
    ways_.emplace_back(problem, 1);
    for (int count = 2; count <= kMostParts; ++count) {
      if (problem.k % (count * kPartRun) == 0) ways_.emplace_back(part_of(problem, count), count);
    }
  }

  int ways() const { return static_cast<int>(ways_.size()); }
  int count_of(int way) const { return ways_[way].count; }

  /// Way 0 leaves K whole.
  int way_for(int64_t m) const {
    if (m > kMostRowsToSplit) return 0;
    std::atomic<int8_t>& memo = ways_plus_one_.at(bucket_of(m));
    if (memo == 0) memo = static_cast<int8_t>(1 + fastest_way(sizes_like(m).last));
    return memo - 1;
  }

  Range sizes_like(int64_t m) const {
    return m > kMostRowsToSplit ? Range{kMostRowsToSplit + 1, kMaxExtent}
                                : ways_.front().selector.sizes_like(m);
  }

 private:
  struct Way {
    Way(const Gemm& problem, int parts)
        : count(parts), selector(problem, variant_of(problem), kDefaultTarget, parts) {}

    int count;
    Selector selector;
  };

  int fastest_way(int64_t m) const {
    const auto microseconds = [&](const Way& way) {
      const int64_t sums = way.count * m * n_;
      if (way.count > 1 && sums > kMostSums) return HUGE_VAL;
      const Work work = way.selector.work(way.count, m);
      const Choice choice = way.selector.select(work, *way.selector.pipelines().front());
      return way.selector.estimate(choice, work).microseconds +
             (way.count > 1 ? summing_microseconds(m * n_, way.count) : 0);
    };
    return static_cast<int>(std::ranges::min_element(ways_, {}, microseconds) - ways_.begin());
  }

  int64_t n_;
  std::deque<Way> ways_;
  mutable std::vector<std::atomic<int8_t>> ways_plus_one_;  ///< For each bucket.
};

/// That much also serves calls with fewer rows.
int64_t bytes_to_split(const Call& call) {
  const Tensor& out = call.tensor("out");
  check_extents(call.op, "out", out);
  return std::min(kMostParts * element_count(out), kMostSums) * size_of(DType::f32);
}

/// It has a part for each way, and then the summing kernel.
class SplittingK : public ComposedKernels {
 public:
  SplittingK(Statement<Gemm> statement, const Target& target)
      : splits_(statement.problem), m_(statement.sizes), batch_(statement.example.batch) {
    statement.problem.split_k = false;
    add_part(selected_kernels(statement, target));
    for (int way = 1; way < splits_.ways(); ++way) {
      const int count = splits_.count_of(way);
      add_part(selected_kernels({part_of(statement.problem, count), m_, {count}}, target, count));
    }
    add_part(summing_kernel(statement.problem));
  }

  void bind(const Call& call, Launcher launch) const override {
    const Tensor& out = call.tensor("out");
    const int way = way_for(extent_at(out, 2), extent_at(out, 1));
    if (way == 0) {
      bind_part(0, call, launch);
      return;
    }
    const int count = splits_.count_of(way);
    const Tensor sums(call.workspace(bytes_to_split(call)), DType::f32,
                      {count, extent_at(out, 1), extent_at(out, 0)});
    bind_part(way,
              call.with(Operands{{"a", in_parts(call.tensor("a"), count)},
                                 {"b", in_parts(call.tensor("b"), count)},
                                 {"out", sums}}),
              launch);
    OperandList operands = {{"a", sums}};  // It hides the call's own, which comes later.
    operands.append(call.operands.begin(), call.operands.end());
    bind_part(splits_.ways(), call.with({operands.data(), operands.size()}), launch);
  }

  int explain(Json& report) const override {
    const int way = m_.first > 0 ? way_for(batch_, m_.first) : 0;
    const int kernel = explain_part(way, report);
    report["parts_of_k"] = splits_.count_of(way);
    if (way != 0) report["then"] = emit(size() - 1).name;
    return kernel;
  }

 private:
  int way_for(int64_t batch, int64_t m) const { return batch == 1 ? splits_.way_for(m) : 0; }

  std::vector<Share> shares_of(Range m) const override {
    m = checked_range(m);
    std::vector<Share> shares = {{0, m, /*takes_records=*/false}};  // For batches.
    for (int64_t first = std::max<int64_t>(m.first, 1), last = 0; first <= m.last;
         first = last + 1) {
      last = std::min(splits_.sizes_like(first).last, m.last);
      const int way = splits_.way_for(first);
      shares.push_back({way, {first, last}});
      if (way != 0) shares.push_back({splits_.ways(), {}});
    }
    return shares;
  }

  Splits splits_;
  Range m_;
  int64_t batch_;
};

class SplittingKOp : public CheckedOp {
 public:
  using CheckedOp::CheckedOp;

  int64_t workspace_bytes(const Call& call) const override { return bytes_to_split(call); }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    return std::make_unique<SplittingK>(statement(), target);
  }
};

}  // namespace

bool can_split(const Gemm& problem, const Variant& variant) {
  return problem.split_k && problem.n > 0 && problem.k > 0 && !variant.has_scales() &&
         !variant.is_routed() && variant.matrices == 1;
}

std::unique_ptr<Op> make_op_splitting_k(const Statement<Gemm>& statement) {
  return std::make_unique<SplittingKOp>(statement);
}

}  // namespace tilejit::gemm
