#include "verify/quantize_check.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"
#include "verify/host_copy.hpp"
#include "verify/numbers.hpp"

namespace tilejit::verify {

float scale_of(std::span<const float> values, ScaleFormat format) {
  float largest = 0;
  for (const float value : values) largest = std::fmax(largest, std::abs(value));
  const float scale = std::max(largest / 448, 0x1p-126F);
  return format == ScaleFormat::ue8m0 ? float(std::exp2(std::ceil(std::log2(double(scale)))))
                                      : scale;
}

std::optional<std::string> check_quantize(const Quantize& problem, const QuantizeArgs& args) {
  const Scaling scaling = problem.scaling;
  constexpr int64_t kMostElements = 1 << 21;
  const HostCopy in(args.in);
  const HostCopy out(args.out);
  const HostCopy scales(args.scales);
  const int64_t rows = extent_at(args.in, 2) * extent_at(args.in, 1);
  const int64_t columns = extent_at(args.in, 0);
  const int64_t width = scaling == Scaling::row ? columns : 128;
  const int64_t groups = scaling == Scaling::row ? 1 : ceil_div(columns, width);
  for (int64_t row = rows - 1; row >= 0; row -= rows * columns / kMostElements + 1) {
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t first = group * width;
      std::vector<float> values(std::min(width, columns - first));
      for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = in.value(row, first + i);
      const float scale = scale_of(values, problem.scale_fmt);
      const int64_t m = extent_at(args.in, 1);
      const float found = args.scales.rank() < args.in.rank() ? scales.value(row / m, row % m)
                                                              : scales.value(row, group);
      if (found != scale)
        return fmt::format("scale {} of row {} is {}, not {}", group, row, found, scale);
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        const float scaled = values[i] * (1 / scale);
        if (!is_conversion(reinterpret_cast<const std::byte*>(&scaled), DType::f32,
                           out.element(row, first + i), DType::e4m3)) {
          return fmt::format("element {} of row {} is {}, which is not {} rounded", first + i, row,
                             out.value(row, first + i), scaled);
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace tilejit::verify
