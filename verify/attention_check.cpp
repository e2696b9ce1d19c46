#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "codegen/base/views.hpp"
#include "verify/host_copy.hpp"
#include "verify/layer_checks.hpp"

namespace tilejit::verify {
namespace {

class AttentionReference {
 public:
  AttentionReference(const Attention& problem, const AttentionArgs& args)
      : problem_(problem), args_(args) {}

  std::optional<std::string> check() const {
    constexpr int64_t kMostKeysRead = 1 << 17;
    const int64_t sequences = extent_at(args_.lengths, 0);
    for (int64_t sequence = 0; sequence < sequences; ++sequence) {
      const int64_t first = start_of(sequence);
      const int64_t queries = start_of(sequence + 1) - first;
      const int64_t length = std::llround(lengths_.at(sequence, 0));
      const int64_t step = queries * heads_ * length * sequences / kMostKeysRead | 1;
      for (int64_t row = queries * heads_ - 1 - sequence % step % heads_; row >= 0; row -= step) {
        const Query query = {sequence, length, length - queries + row / heads_,
                             first + row / heads_, row % heads_};
        if (auto wrong = check(query)) return wrong;
      }
    }
    return std::nullopt;
  }

 private:
  struct Query {
    int64_t sequence;
    int64_t length;
    int64_t position;
    int64_t token;
    int64_t head;
  };

  int64_t start_of(int64_t sequence) const {
    const int64_t each = extent_at(args_.q, 2) / extent_at(args_.lengths, 0);
    return std::llround(starts_.at(sequence, double(sequence * each)));
  }

  bool sees(const Query& query, int64_t key) const {
    return (!args_.causal || key <= query.position) &&
           (args_.window == 0 || std::abs(key - query.position) < args_.window);
  }

  /// Zeros if its page is out of range.
  std::vector<double> stored(const HostCopy& cache, const Query& query, int64_t key) const {
    const int64_t at = std::llround(padding_.at(query.sequence, 0)) + key;
    const int64_t page_size = extent_at(args_.k_cache, 2);
    const int64_t page = table_.is_given()
                             ? std::llround(table_.value(query.sequence, at / page_size))
                             : query.sequence;
    if (page < 0 || page >= extent_at(args_.k_cache, 3))
      return std::vector<double>(problem_.head_size);
    return cache.row((page * page_size + at % page_size) * kv_heads_ + kv_head_of(query));
  }

  int64_t kv_head_of(const Query& query) const { return query.head / (heads_ / kv_heads_); }

  /// The logit, and a bound on the kernel's error in it.
  std::pair<double, double> logit_of(const Query& query, const std::vector<double>& q,
                                     int64_t key) const {
    const double scale = (args_.scale ? args_.scale->complex()->real : 1 / std::sqrt(q.size())) *
                         k_scales_.at(kv_head_of(query), 1);
    const std::vector<double> k = stored(keys_, query, key);
    double logit = 0;
    double error = 0x1p-20;
    for (size_t i = 0; i < q.size(); ++i) {
      logit += scale * q[i] * k[i];
      error += 0x1p-20 * std::abs(scale * q[i] * k[i]);
    }
    if (args_.soft_cap == 0) return {logit, error};
    logit = args_.soft_cap * std::tanh(logit / args_.soft_cap);
    return {logit, error + 0x1p-11 * std::abs(logit)};
  }

  std::optional<std::string> check(const Query& query) const {
    const std::vector<double> q = q_.row(query.token * heads_ + query.head);
    const double v_scale = v_scales_.at(kv_head_of(query), 1);
    double total = std::exp(sinks_.at(query.head, -HUGE_VAL));
    double total_error = 0;
    std::vector<double> sums(q.size());
    std::vector<double> errors(q.size());
    std::vector<double> underflows(q.size());
    for (int64_t key = 0; key < query.length; ++key) {
      if (!sees(query, key)) continue;
      const auto [logit, error] = logit_of(query, q, key);
      const double weight = std::exp(logit);
      total += weight;
      total_error += weight * error;
      // The weight is rounded to the problem's dtype before it is multiplied with the value.
      const double weight_error = weight * (error + rounding_error(1, problem_.dtype));
      const std::vector<double> v = stored(values_, query, key);
      for (size_t i = 0; i < v.size(); ++i) {
        sums[i] += weight * v[i] * v_scale;
        errors[i] += weight_error * std::abs(v[i] * v_scale);
        underflows[i] += rounding_error(0, problem_.dtype) * std::abs(v[i] * v_scale);
      }
    }
    if (total == 0) total = 1;
    const std::vector<double> found = out_.row(query.token * heads_ + query.head);
    for (size_t i = 0; i < found.size(); ++i) {
      const double wanted = sums[i] / total;
      const double allowed = (errors[i] + std::abs(wanted) * total_error) / total + underflows[i] +
                             rounding_error(wanted, problem_.dtype);
      if (std::abs(found[i] - wanted) <= allowed) continue;
      return fmt::format("out[{}, {}, {}], at position {} of sequence {}, is {}, not {}",
                         query.token, query.head, i, query.position, query.sequence, found[i],
                         wanted);
    }
    return std::nullopt;
  }

  const Attention& problem_;
  const AttentionArgs& args_;
  int64_t heads_ = extent_at(args_.q, 1);
  int64_t kv_heads_ = extent_at(args_.k_cache, 1);
  HostCopy q_{args_.q};
  HostCopy keys_{args_.k_cache};
  HostCopy values_{args_.v_cache};
  HostCopy out_{args_.out};
  HostCopy lengths_{args_.lengths};
  HostCopy starts_{args_.starts};
  HostCopy table_{args_.page_table};
  HostCopy padding_{args_.padding};
  HostCopy sinks_{args_.sinks};
  HostCopy k_scales_{args_.k_scale};
  HostCopy v_scales_{args_.v_scale};
};

}  // namespace

std::optional<std::string> check_attention(const Attention& problem, const AttentionArgs& args,
                                           const MakeCall& call) {
  call();
  return AttentionReference(problem, args).check();
}

}  // namespace tilejit::verify
