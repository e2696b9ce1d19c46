#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include <fmt/format.h>

#include "codegen/base/views.hpp"
#include "verify/layer_checks.hpp"
#include "verify/norm_check.hpp"

namespace tilejit::verify {
namespace {

int64_t step_through(const Tensor& tensor) { return element_count(tensor) / (1 << 19) | 1; }

class RotaryReference {
 public:
  RotaryReference(const Rope& problem, const RopeArgs& args)
      : problem_(problem),
        args_(args),
        cos_(args.cos),
        sin_(args.sin),
        positions_(args.positions) {}

  std::optional<std::string> check(std::string_view name, const Tensor& heads,
                                   const HostCopy& before, const Tensor& weight) const {
    if (!before.is_given()) return std::nullopt;
    const HostCopy after(heads);
    const HostCopy weights(weight);
    const int64_t count = extent_at(heads, 1);
    for (int64_t row = 0; row < extent_at(heads, 2) * count; row += step_through(heads)) {
      std::vector<double> wanted = before.row(row);
      if (problem_.norm) wanted = normalised(wanted, *problem_.norm, weights, args_.epsilon);
      const double slack = 0x1p-19 * std::abs(std::ranges::max(wanted, {}, magnitude));
      if (cos_.is_given()) rotate(wanted, row / count);
      const std::vector<double> found = after.row(row);
      for (size_t i = 0; i < found.size(); ++i) {
        if (std::abs(found[i] - wanted[i]) <= slack + rounding_error(wanted[i], problem_.dtype))
          continue;
        return fmt::format("{}[{}, {}, {}] is {}, not {}", name, row / count, row % count, i,
                           found[i], wanted[i]);
      }
    }
    return std::nullopt;
  }

 private:
  static double magnitude(double x) { return std::abs(x); }

  void rotate(std::vector<double>& head, int64_t token) const {
    const int64_t position = std::clamp<int64_t>(std::llround(positions_.at(token, double(token))),
                                                 0, extent_at(args_.cos, 1) - 1);
    const int64_t pairs = extent_at(args_.cos, 0);
    const bool are_adjacent = problem_.pairing == Rope::Pairing::adjacent;
    for (int64_t i = 0; i < pairs; ++i) {
      double& x = head[are_adjacent ? 2 * i : i];
      double& y = head[are_adjacent ? 2 * i + 1 : i + pairs];
      const double cos = cos_.value(position, i);
      const double sin = sin_.value(position, i);
      std::tie(x, y) = std::pair(x * cos - y * sin, y * cos + x * sin);
    }
  }

  const Rope& problem_;
  const RopeArgs& args_;
  HostCopy cos_;
  HostCopy sin_;
  HostCopy positions_;
};

std::optional<std::string> check_written(std::string_view name, const Tensor& cache,
                                         const HostCopy& before, const Tensor& heads,
                                         const Tensor& scale, const Tensor& slots) {
  if (!before.is_given()) return std::nullopt;
  const HostCopy after(cache);
  const HostCopy source(heads);
  const HostCopy scales(scale);
  const std::vector<double> slot_of = HostCopy(slots).row(0);
  std::map<int64_t, int64_t> token_in;
  for (int64_t token = 0; token < std::ssize(slot_of); ++token)
    token_in[std::llround(slot_of[token])] = token;

  const int64_t count = extent_at(cache, 1);
  const int64_t columns = extent_at(cache, 0);
  for (int64_t row = 0; row < element_count(cache) / columns; row += step_through(cache)) {
    const auto token = token_in.find(row / count);
    if (token == token_in.end()) {
      if (std::memcmp(after.element(row, 0), before.element(row, 0),
                      columns * size_of(cache.dtype())) != 0)
        return fmt::format("slot {} of {} is no token's, but has changed", row / count, name);
      continue;
    }
    const std::vector<double> found = after.row(row);
    std::vector<double> wanted = source.row(token->second * count + row % count);
    for (int64_t i = 0; i < columns; ++i) {
      double allowed = 0;
      if (cache.dtype() == DType::e4m3) {
        wanted[i] = std::clamp(wanted[i] / scales.at(row % count, 1), -448.0, 448.0);
        allowed = rounding_error(wanted[i], DType::e4m3) * (1 + 0x1p-16);
      }
      if (!(std::abs(found[i] - wanted[i]) <= allowed))
        return fmt::format("slot {} of {} has {}, not {}", row / count, name, found[i], wanted[i]);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> check_rope(const Rope& problem, const RopeArgs& args,
                                      const MakeCall& call) {
  const HostCopy q(args.q);
  const HostCopy k(args.k);
  const HostCopy k_cache(args.k_cache);
  const HostCopy v_cache(args.v_cache);
  call();
  const RotaryReference reference(problem, args);
  for (const auto& wrong :
       {reference.check("q", args.q, q, args.q_weight),
        reference.check("k", args.k, k, args.k_weight),
        check_written("k_cache", args.k_cache, k_cache, args.k, args.k_scale, args.slots),
        check_written("v_cache", args.v_cache, v_cache, args.v, args.v_scale, args.slots)}) {
    if (wrong) return wrong;
  }
  return std::nullopt;
}

}  // namespace tilejit::verify
