#include "codegen/gemm/select.hpp"

#include <algorithm>
#include <limits>


#include <llvm/ADT/Sequence.h>

#include "codegen/arithmetic.hpp"
#include "codegen/gemm/catalog.hpp"

namespace tilejit::gemm {
namespace {

constexpr int64_t kPlentifulBatch = 1024;

/// Calls `visit` for each legal way to do the work with one of these kernels.
template <class Indices, class Visit>
void for_each_candidate(const std::vector<Footprint>& kernels, const Indices& indices,
                        const Work& work, Path path, Visit visit) {
  for (const int index : indices) {
    const Footprint& kernel = kernels[index];
    if ((kernel.tile.family == Family::general) != (path == Path::general)) continue;
    if (kernel.tile.family == Family::small_m && work.m > kernel.tile.m) continue;
    for (const Pairing pairing : {Pairing::none, Pairing::share_a, Pairing::share_b}) {
      if (!kernel.allows(pairing) || (pairing != Pairing::none && work.sms < 2)) continue;
      const Schedule schedule = make_schedule(kernel, pairing, work);
      visit(Candidate{{index, schedule}, estimate(kernel, schedule, work)});
    }
  }
}

template <class Indices>
Choice fastest(const std::vector<Footprint>& kernels, const Indices& indices, const Work& work,
               Path path) {
  Candidate best = {{}, {std::numeric_limits<double>::infinity(), {}}};
  for_each_candidate(kernels, indices, work, path, [&](const Candidate& candidate) {
    if (candidate.estimate.microseconds < best.estimate.microseconds) best = candidate;
  });
  return best.choice;
}

auto all_of(const std::vector<Footprint>& kernels) {
  return llvm::seq(0, static_cast<int>(kernels.size()));
}

int within_budget(int sms, int budget) { return budget > 0 ? std::min(sms, budget) : sms; }

}  // namespace

Selector::Selector(const Gemm& problem, const Target& target)
    : kernels_(catalog(variant_of(problem))),
      n_(problem.n),
      k_(problem.k),
      sms_(within_budget(target.sm_count, problem.sm_budget)),
      has_hopper_(target.is_hopper() && problem.k > 0) {}

Work Selector::work(int64_t batch, int64_t m, int sm_budget) const {
  return {batch, m, n_, k_, within_budget(sms_, sm_budget)};
}

int Selector::bucket_of(int64_t m) {
  const int64_t bucket = m <= 64 ? ceil_div(m, 8) - 1 : ceil_div(m, 64) + 6;
  return static_cast<int>(std::min<int64_t>(bucket, kBuckets - 1));
}

Selector::Finalists Selector::finalists(int bucket, Path path) const {
  std::atomic<Finalists>& memo = finalists_[static_cast<int>(path)][bucket];
  Finalists found = memo.load(std::memory_order_relaxed);
  if (found.is_known) return found;

  const int64_t largest_m = bucket < 8 ? 8 * (bucket + 1) : 64 * (bucket - 6);
  const Choice plain = fastest(kernels_, all_of(kernels_), work(1, largest_m), path);
  const Choice plentiful =
      fastest(kernels_, all_of(kernels_), work(kPlentifulBatch, largest_m), path);
  found = {true, static_cast<uint8_t>(plain.kernel), static_cast<uint8_t>(plain.schedule.pairing),
           static_cast<uint8_t>(plentiful.kernel)};
  memo.store(found, std::memory_order_relaxed);  // Threads that race here store the same value.
  return found;
}

Choice Selector::select(const Work& work, Path path) const {
  const Finalists best = finalists(bucket_of(work.m), path);
  if (work.batch == 1 && work.sms == sms_) {
    return {best.plain, make_schedule(kernels_[best.plain], Pairing{best.plain_pairing}, work)};
  }
  return fastest(kernels_, std::array<int, 2>{best.plain, best.plentiful}, work, path);
}

std::vector<int> Selector::needed_for(Range m) const {
  if (m.last == 0 || n_ == 0) return {};
  std::vector<int> needed;
  for (int bucket = bucket_of(std::max<int64_t>(m.first, 1)); bucket <= bucket_of(m.last); ++bucket) {
    for (const bool suits_tma : {true, false}) {
      const Finalists best = finalists(bucket, path(suits_tma));
      needed.insert(needed.end(), {best.plain, best.plentiful});
    }
  }
  std::ranges::sort(needed);
  needed.erase(std::unique(needed.begin(), needed.end()), needed.end());
  return needed;
}

std::vector<Candidate> Selector::rank(const Work& work, Path path) const {
  std::vector<Candidate> candidates;
  for_each_candidate(kernels_, all_of(kernels_), work, path,
                     [&](const Candidate& candidate) { candidates.push_back(candidate); });
  std::ranges::stable_sort(candidates, {}, [](const Candidate& c) { return c.estimate.microseconds; });
  return candidates;
}

}  // namespace tilejit::gemm
