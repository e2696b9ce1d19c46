#include "verify/norm_check.hpp"

#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "codegen/base/views.hpp"
#include "verify/layer_checks.hpp"

namespace tilejit::verify {

std::vector<double> normalised(std::vector<double> row, Norm::Kind kind, const HostCopy& weight,
                               double epsilon) {
  const auto count = double(row.size());
  const double mean = kind == Norm::Kind::layer ? std::reduce(row.begin(), row.end()) / count : 0;
  double variance = 0;
  for (const double x : row) variance += (x - mean) * (x - mean) / count;
  const double offset = kind == Norm::Kind::gemma ? 1 : 0;
  for (int64_t i = 0; i < std::ssize(row); ++i)
    row[i] = (row[i] - mean) / std::sqrt(variance + epsilon) * (weight.at(i, 1 - offset) + offset);
  return row;
}

std::optional<std::string> check_norm(const Norm& problem, const NormArgs& args,
                                      const MakeCall& call) {
  constexpr int64_t kMostElements = 1 << 19;
  const HostCopy in(args.in);
  const HostCopy old_residual(args.residual);
  call();
  const HostCopy residual(args.residual_out.data() != nullptr ? args.residual_out : args.residual);
  const HostCopy weight(args.weight);
  const HostCopy bias(args.bias);
  const HostCopy out(args.out);
  const HostCopy scales(args.scales);
  const int64_t m = extent_at(args.in, 1);
  const int64_t rows = extent_at(args.in, 2) * m;
  const int64_t columns = extent_at(args.in, 0);
  const auto scale_at = [&](int64_t row, int64_t column) -> double {
    if (!problem.scaling) return 1;
    if (args.scales.rank() < args.in.rank()) return scales.value(row / m, row % m);
    return scales.value(row, problem.scaling == Scaling::row ? 0 : column / 128);
  };

  for (int64_t row = rows - 1; row >= 0; row -= rows * columns / kMostElements + 1) {
    const std::vector<double> x = (residual.is_given() ? residual : in).row(row);
    for (int64_t i = 0; residual.is_given() && i < columns; ++i) {
      const float sum = in.value(row, i) + old_residual.value(row, i);
      if (!(std::abs(x[i] - sum) <= rounding_error(sum, problem.dtype)))
        return fmt::format("residual[{}, {}] is {}, not {}", row, i, x[i], sum);
    }
    const std::vector<double> exact = normalised(x, problem.kind, weight, args.epsilon);
    for (int64_t i = 0; i < columns; ++i) {
      const double scale = scale_at(row, i);
      const double found = out.value(row, i) * scale;
      const double wanted = exact[i] + bias.at(i, 0);
      double allowed = 0x1p-17 * (std::abs(exact[i]) + 1) + rounding_error(wanted, problem.dtype);
      if (problem.scaling) allowed += scale * rounding_error(found / scale, DType::e4m3);
      if (!(std::abs(found - wanted) <= allowed))
        return fmt::format("out[{}, {}] is {}, not {}", row, i, found, wanted);
    }
  }
  return std::nullopt;
}

}  // namespace tilejit::verify
