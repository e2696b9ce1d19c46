#include "verify/moe_data.hpp"

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "codegen/base/arithmetic.hpp"
#include "verify/numbers.hpp"
#include "verify/quantize_check.hpp"

namespace tilejit::verify {
namespace {

Gemm experts_gemm(const Moe& problem, bool is_gated) {
  const DType dtype = problem.weight_dtype.value_or(problem.dtype);
  return {
      .n = is_gated ? problem.intermediate : problem.hidden,
      .k = is_gated ? problem.hidden : problem.intermediate,
      .dtype = dtype,
      .out_dtype = is_gated ? dtype : problem.dtype,
      .scaling = format_of(Format::weights, dtype).is_scaled() ? Scaling::block : Scaling::tensor,
      .epilogue = is_gated ? problem.activation : "",
      .grouping = Grouping::sorted,
      .groups = problem.experts,
      .scale_fmt = is_gated ? problem.scale_fmt : ScaleFormat::f32};
}

Arrangement of_experts(const Arrangement& layer) {
  return {.fit = layer.fit == Fit::awkward ? Fit::padded : layer.fit, .gating = layer.gating};
}

Placement of_tokens(Fit fit, int64_t hidden) {
  if (fit == Fit::awkward) return {.pitch = (hidden + 1) | 1, .offset = 1};
  if (fit == Fit::padded) return {.pitch = round_up(hidden, 8) + 8};
  return {.has_guards = fit != Fit::bare};
}

Tensor only_matrix_of(const Matrix& matrix) {
  const Tensor& all = matrix.tensor();
  return {all.data(), all.dtype(), all.extents().subspan(1), all.strides().subspan(1)};
}

/// A router weight that may have either sign, and uses every bit of the mantissa.
float router_weight_of(int64_t slot) { return static_cast<float>(slot * 37 % 101 - 20) / 107; }

}  // namespace

std::vector<int64_t> random_routing(const Moe& problem, int64_t tokens, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<int64_t> ids(tokens * problem.top_k);
  for (int64_t& id : ids) id = static_cast<int64_t>(random() % problem.experts);
  return ids;
}

MoeData::MoeData(const Moe& problem, int64_t tokens, const Arrangement& arrangement, DType id_dtype,
                 int copies)
    : problem_(problem),
      tokens_(tokens),
      arrangement_(arrangement),
      id_dtype_(id_dtype),
      gated_(experts_gemm(problem, true), tokens * problem.top_k, of_experts(arrangement), copies),
      down_(experts_gemm(problem, false), tokens * problem.top_k, of_experts(arrangement), copies),
      in_(problem.dtype, 1, tokens, problem.hidden, of_tokens(arrangement.fit, problem.hidden)),
      out_(problem.dtype, 1, tokens, problem.hidden, of_tokens(arrangement.fit, problem.hidden)),
      ids_on_gpu_(tokens * problem.top_k * size_of(id_dtype)),
      router_weights_(tokens * problem.top_k * sizeof(float)) {
  route(random_routing(problem, tokens, 1));
}

MoeArgs MoeData::args(int copy) const {
  const GemmArgs gated = gated_.args(copy);
  const GemmArgs down = down_.args(copy);
  const int64_t top_k = problem_.top_k;
  return {.tokens = only_matrix_of(arrangement_.is_in_place ? out_ : in_),
          .expert_ids = Tensor(ids_on_gpu_.data(), id_dtype_, {tokens_, top_k}),
          .router_weights =
              arrangement_.fit == Fit::awkward
                  ? Tensor(router_weights_.data(), DType::f32, {top_k, tokens_}).transposed()
                  : Tensor(router_weights_.data(), DType::f32, {tokens_, top_k}),
          .gate = gated.b,
          .up = gated.b_up,
          .down = down.b,
          .out = only_matrix_of(out_),
          .gate_scales = gated.b_scales,
          .up_scales = gated.b_up_scales,
          .down_scales = down.b_scales};
}

void MoeData::route(const std::vector<int64_t>& ids) {
  const int64_t slots = tokens_ * problem_.top_k;
  if (std::ssize(ids) != slots) refuse("the routing has {} ids, not {}", ids.size(), slots);
  ids_ = ids;
  if (id_dtype_ == DType::i64) {
    ids_on_gpu_.upload(ids);
  } else {
    ids_on_gpu_.upload(std::vector<int32_t>(ids.begin(), ids.end()));
  }

  const Tensor layout = args().router_weights;
  std::vector<float> weights(slots);
  std::vector<int32_t> offsets(problem_.experts + 1);
  for (int64_t slot = 0; slot < slots; ++slot) {
    weights[slot / problem_.top_k * layout.strides()[0] +
            slot % problem_.top_k * layout.strides()[1]] =
        is_skipped(slot) ? NAN : router_weight_of(slot);
    if (!is_skipped(slot)) ++offsets[ids[slot] + 1];
  }
  router_weights_.upload(weights);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  gated_.route(offsets);
  down_.route(offsets);

  // Slots are placed in reverse order, so that the reference's rows are not where the layer puts
  // them. Skipped slots come last.
  rows_.resize(slots);
  for (int64_t slot = slots - 1; slot >= 0; --slot)
    rows_[slot] = offsets[is_skipped(slot) ? problem_.experts : ids[slot]]++;
}

std::optional<std::string> MoeData::gather(const Runtime& runtime) const {
  const HostCopy tokens(args().tokens);
  const int64_t row_bytes = problem_.hidden * size_of(problem_.dtype);
  std::vector<std::byte> bytes(rows_.size() * row_bytes);
  for (int64_t slot = 0; slot < std::ssize(rows_); ++slot)
    std::memcpy(&bytes[rows_[slot] * row_bytes], tokens.element(slot / problem_.top_k, 0),
                row_bytes);
  const Buffer buffer(bytes.size());
  buffer.upload(bytes);

  const Tensor rows(buffer.data(), problem_.dtype, {std::ssize(rows_), problem_.hidden});
  const GemmArgs gated = gated_.args();
  if (gated.a.dtype() == problem_.dtype) {
    runtime.copy(rows, gated.a, Gpu::get().stream);
    Gpu::get().sync();
    return std::nullopt;
  }
  const QuantizeArgs quantizing = {rows, gated.a, gated.a_scales};
  const Quantize problem = {problem_.dtype, Scaling::block, problem_.scale_fmt};
  runtime.quantize(problem, quantizing, Gpu::get().stream);
  return check_quantize(problem, quantizing);
}

std::optional<std::string> MoeData::multiply(const Runtime& runtime) const {
  const auto check_step = [&](const GemmData& data) {
    return data.check(
        [&](const GemmArgs& step) { runtime.plan(data.problem()).run(step, Gpu::get().stream); });
  };
  if (const auto wrong = check_step(gated_)) return "the gated GEMM: " + *wrong;
  const GemmArgs gated = gated_.args();
  const GemmArgs down = down_.args();
  runtime.copy(gated.out, down.a, Gpu::get().stream);
  if (down.a_scales.rank() > 0) runtime.copy(gated.out_scales, down.a_scales, Gpu::get().stream);
  if (const auto wrong = check_step(down_)) return "the GEMM with down: " + *wrong;
  return std::nullopt;
}

std::optional<std::string> MoeData::check_sums() const {
  constexpr int64_t kMostProducts = 1 << 23;
  const HostCopy products(down_.args().out);
  const HostCopy out(args().out);
  const int64_t step = std::ssize(rows_) * problem_.hidden / kMostProducts + 1;
  for (int64_t token = tokens_ - 1; token >= 0; token -= step) {
    for (int64_t column = 0; column < problem_.hidden; ++column) {
      float sum = 0;
      for (int64_t slot = token * problem_.top_k; slot < (token + 1) * problem_.top_k; ++slot) {
        if (is_skipped(slot)) continue;
        sum = std::fma(router_weight_of(slot), products.value(rows_[slot], column), sum);
      }
      if (std::isnan(sum) || !is_conversion(reinterpret_cast<const std::byte*>(&sum), DType::f32,
                                            out.element(token, column), problem_.dtype)) {
        return fmt::format("element {} of token {} is {}, which is not {} rounded", column, token,
                           out.value(token, column), sum);
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> MoeData::check(const Runtime& runtime,
                                          const std::function<void(const MoeArgs&)>& call) const {
  out_.poison();
  fill(args().tokens, Normal{9});
  const auto wrong_rows = gather(runtime);
  const auto wrong_products = multiply(runtime);
  call(args());
  if (wrong_rows) return "in the reference, quantising: " + *wrong_rows;
  if (wrong_products) return "in the reference, " + *wrong_products;
  return check_sums();
}

}  // namespace tilejit::verify
