#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>

#include "codegen/base/views.hpp"
#include "verify/host_copy.hpp"
#include "verify/layer_checks.hpp"

namespace tilejit::verify {
namespace {

/// The indices of the best numbers, best first. Returns nothing if two that matter differ, but by
/// no more than `slack`.
std::optional<std::vector<int64_t>> best_of(const std::vector<double>& merits, int64_t count,
                                            double slack) {
  std::vector<int64_t> order(merits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return merits[i]; });
  for (int64_t i = 1; i <= count && i < std::ssize(order); ++i) {
    const double gap = merits[order[i - 1]] - merits[order[i]];
    if (gap > 0 && gap <= slack) return std::nullopt;
  }
  order.resize(count);
  return order;
}

std::optional<std::vector<int64_t>> choices_of(std::vector<double> merits, const RouteArgs& args,
                                               bool has_bias) {
  const double slack = has_bias ? 0x1p-20 : 0;
  const int64_t size = std::ssize(merits) / args.groups;
  std::vector<double> of_groups;
  for (auto first = merits.begin(); first != merits.end(); first += size) {
    std::vector<double> group(first, first + size);
    std::ranges::sort(group, std::greater());
    of_groups.push_back(group[0] + (has_bias && size > 1 ? group[1] : 0));
  }
  const auto kept = best_of(of_groups, args.top_groups, slack);
  if (!kept) return std::nullopt;
  for (int64_t i = 0; i < std::ssize(merits); ++i) {
    if (std::ranges::count(*kept, i / size) == 0) merits[i] = -HUGE_VAL;
  }
  return best_of(merits, extent_at(args.expert_ids, 0), slack);
}

std::vector<double> scores_of(std::vector<double> logits, Route::Scoring scoring) {
  double total = 0;
  for (const double logit : logits) total += std::exp(logit);
  for (double& x : logits)
    x = scoring == Route::Scoring::softmax ? std::exp(x) / total : 1 / (1 + std::exp(-x));
  return logits;
}

}  // namespace

std::optional<std::string> check_route(const Route& problem, const RouteArgs& args,
                                       const MakeCall& call) {
  call();
  const HostCopy logits(args.logits);
  const HostCopy bias(args.bias);
  const HostCopy ids(args.expert_ids);
  const HostCopy weights(args.router_weights);
  for (int64_t token = 0; token < extent_at(args.logits, 1); ++token) {
    std::vector<double> merits = logits.row(token);
    const std::vector<double> scores = scores_of(merits, problem.scoring);
    for (int64_t i = 0; bias.is_given() && i < std::ssize(merits); ++i)
      merits[i] = scores[i] + bias.at(i, 0);
    const auto wanted = choices_of(merits, args, bias.is_given());
    if (!wanted) continue;  // Rounding in f32 may decide either way.
    if (!std::ranges::equal(ids.row(token), *wanted, {}, [](double id) { return int64_t(id); }))
      return fmt::format("token {} has the experts {}, not {}", token, ids.row(token), *wanted);

    double total = 0;
    for (const int64_t expert : *wanted) total += scores[expert];
    for (int64_t i = 0; i < std::ssize(*wanted); ++i) {
      const double weight = scores[(*wanted)[i]] / (args.renormalize ? total : 1) * args.scale;
      if (!(std::abs(weights.value(token, i) - weight) <= 0x1p-18 * weight)) {
        return fmt::format("weight {} of token {} is {}, not {}", i, token, weights.value(token, i),
                           weight);
      }
    }
  }
  return std::nullopt;
}

}  // namespace tilejit::verify
