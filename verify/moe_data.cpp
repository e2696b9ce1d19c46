#include "verify/moe_data.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/packing.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/epilogue/formula.hpp"
#include "tilejit/pack.hpp"
#include "verify/host_copy.hpp"
#include "verify/numbers.hpp"
#include "verify/quantize_check.hpp"

namespace tilejit::verify {
namespace {

bool is_gated(const Moe& problem) {
  return gemm::parse_expression(problem.activation).has(gemm::Formula::Kind::gate);
}

bool is_fp8(const Moe& problem) { return problem.weight_dtype == DType::e4m3; }

/// The reference gives every channel a scale, even where the layer has one for each expert.
Scaling scaling_of_gemms(const Moe& problem) {
  if (!is_fp8(problem)) return Scaling::tensor;
  return problem.scaling == Scaling::block ? Scaling::block : Scaling::row;
}

Gemm experts_gemm(const Moe& problem, int64_t n, int64_t k) {
  return {.n = n,
          .k = k,
          .dtype = problem.weight_dtype.value_or(problem.dtype),
          .out_dtype = problem.dtype,
          .scaling = scaling_of_gemms(problem),
          .grouping = Grouping::sorted,
          .groups = problem.experts,
          .b_format = problem.weight_format};
}

void replace_all(std::string& text, std::string_view word, std::string_view with) {
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + with.size()))
    text.replace(at, word.size(), with);
}

void add_bias(Gemm& gemm, std::string_view product, const std::string& name, DType dtype) {
  replace_all(gemm.epilogue, product, fmt::format("({} + {})", product, name));
  gemm.operands.push_back({name, EpilogueOperand::Kind::row, dtype});
}

Gemm up_gemm(const Moe& problem) {
  Gemm gemm = experts_gemm(problem, problem.intermediate, problem.hidden);
  gemm.epilogue = problem.activation;
  const bool has_gate = is_gated(problem);
  if (!has_gate) replace_all(gemm.epilogue, "up", "acc");
  if (problem.has_biases) {
    if (has_gate) add_bias(gemm, "gate", "gate_bias", problem.dtype);
    add_bias(gemm, has_gate ? "up" : "acc", "up_bias", problem.dtype);
  }
  if (gemm.scaling == Scaling::block) {
    gemm.out_dtype = gemm.dtype;
    gemm.scale_fmt = problem.scale_fmt;
  }
  return gemm;
}

Gemm down_gemm(const Moe& problem) {
  Gemm gemm = experts_gemm(problem, problem.hidden, problem.intermediate);
  if (problem.has_biases) {
    gemm.epilogue = "acc";
    add_bias(gemm, "acc", "down_bias", problem.dtype);
  }
  return gemm;
}

/// The operand of this name as [experts, N], or nothing if the GEMM lacks it.
Tensor bias_in(const GemmArgs& gemm, std::string_view name) {
  const auto found = std::ranges::find(gemm.operands, name, &Operand::name);
  if (found == gemm.operands.end()) return {};
  const auto& bias = std::get<Tensor>(found->value);
  return {bias.data(),
          bias.dtype(),
          {extent_at(bias, 1), extent_at(bias, 0)},
          {stride_at(bias, 1), stride_at(bias, 0)}};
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

Tensor first_rows(const Tensor& matrix, int64_t count) {
  return {matrix.data(), matrix.dtype(), std::array{count, extent_at(matrix, 0)}, matrix.strides()};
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

int64_t bytes_of_expert(const Moe& problem) {
  const auto bytes_of_matrix = [&](int64_t n, int64_t k) {
    if (problem.weight_format.empty())
      return n * k * size_of(problem.weight_dtype.value_or(problem.dtype));
    const Packing packing = packing_of(packed_format("moe", problem.weight_format), problem.dtype);
    return n * k * packing.used_bytes() / (kPanelRows * kBlockColumns);
  };
  return (is_gated(problem) ? 2 : 1) * bytes_of_matrix(problem.intermediate, problem.hidden) +
         bytes_of_matrix(problem.hidden, problem.intermediate);
}

MoeData::MoeData(const Moe& problem, int64_t tokens, const Arrangement& arrangement, DType id_dtype,
                 int copies)
    : problem_(problem),
      tokens_(tokens),
      arrangement_(arrangement),
      id_dtype_(id_dtype),
      up_(up_gemm(problem), tokens * problem.top_k, of_experts(arrangement), copies),
      down_(down_gemm(problem), tokens * problem.top_k, of_experts(arrangement), copies),
      in_(problem.dtype, 1, tokens, problem.hidden, of_tokens(arrangement.fit, problem.hidden)),
      out_(problem.dtype, 1, tokens, problem.hidden, of_tokens(arrangement.fit, problem.hidden)),
      ids_on_gpu_(tokens * problem.top_k * size_of(id_dtype)),
      router_weights_(tokens * problem.top_k * sizeof(float)) {
  if (problem.scaling == Scaling::tensor) give_each_expert_one_scale();
  route(random_routing(problem, tokens, 1));
}

/// Only the first copy of the weights is ever checked.
void MoeData::give_each_expert_one_scale() const {
  for (const Tensor& scales :
       {up_.args().b_scales, up_.args().b_up_scales, down_.args().b_scales}) {
    if (scales.rank() == 0) continue;
    const HostCopy channels(scales);
    const int64_t n = extent_at(scales, 1);
    for (int64_t expert = 0; expert < problem_.experts; ++expert) {
      fill(Tensor(static_cast<float*>(scales.data()) + expert * stride_at(scales, 2), DType::f32,
                  {n}, {stride_at(scales, 1)}),
           Constant{double{channels.value(expert * n, 0)}});
    }
  }
}

MoeArgs MoeData::args(int copy) const {
  const GemmArgs up = up_.args(copy);
  const GemmArgs down = down_.args(copy);
  const bool has_gate = up.b_up.rank() > 0;
  const auto scales_of = [&](const Tensor& channels) {
    if (problem_.scaling != Scaling::tensor || channels.rank() == 0) return channels;
    return Tensor(channels.data(), DType::f32, {problem_.experts}, {stride_at(channels, 2)});
  };
  const int64_t top_k = problem_.top_k;
  return {.tokens = only_matrix_of(arrangement_.is_in_place ? out_ : in_),
          .expert_ids = Tensor(ids_on_gpu_.data(), id_dtype_, {tokens_, top_k}),
          .router_weights =
              arrangement_.fit == Fit::awkward
                  ? Tensor(router_weights_.data(), DType::f32, {top_k, tokens_}).transposed()
                  : Tensor(router_weights_.data(), DType::f32, {tokens_, top_k}),
          .gate = has_gate ? up.b : Tensor(),
          .up = has_gate ? up.b_up : up.b,
          .down = down.b,
          .out = only_matrix_of(out_),
          .gate_scales = has_gate ? scales_of(up.b_scales) : Tensor(),
          .up_scales = scales_of(has_gate ? up.b_up_scales : up.b_scales),
          .down_scales = scales_of(down.b_scales),
          .gate_bias = bias_in(up, "gate_bias"),
          .up_bias = bias_in(up, "up_bias"),
          .down_bias = bias_in(down, "down_bias")};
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
  routed_ = offsets.back();
  up_.route(offsets);
  down_.route(offsets);

  // Slots are placed in reverse order, so that the reference's rows are not where the layer puts
  // them. Skipped slots come last.
  rows_.resize(slots);
  for (int64_t slot = slots - 1; slot >= 0; --slot)
    rows_[slot] = offsets[is_skipped(slot) ? problem_.experts : ids[slot]]++;
}

std::optional<std::string> MoeData::quantize(const Runtime& runtime, const Tensor& rows,
                                             const GemmArgs& gemm) const {
  if (routed_ == 0) return std::nullopt;
  const QuantizeArgs quantizing = {first_rows(rows, routed_), first_rows(gemm.a, routed_),
                                   first_rows(gemm.a_scales, routed_)};
  const Quantize problem = {problem_.dtype, scaling_of_gemms(problem_), problem_.scale_fmt};
  runtime.quantize(problem, quantizing, Gpu::get().stream);
  return check_quantize(problem, quantizing);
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
  if (is_fp8(problem_)) return quantize(runtime, rows, up_.args());
  runtime.copy(rows, up_.args().a, Gpu::get().stream);
  Gpu::get().sync();
  return std::nullopt;
}

std::optional<std::string> MoeData::multiply(const Runtime& runtime) const {
  const auto check_step = [&](const GemmData& data) {
    return data.check(
        [&](const GemmArgs& step) { runtime.plan(data.problem()).run(step, Gpu::get().stream); });
  };
  if (const auto wrong = check_step(up_)) return "the GEMM with up: " + *wrong;
  const GemmArgs up = up_.args();
  const GemmArgs down = down_.args();
  if (up.out.dtype() == down.a.dtype()) {
    runtime.copy(up.out, down.a, Gpu::get().stream);
    if (is_fp8(problem_)) runtime.copy(up.out_scales, down.a_scales, Gpu::get().stream);
  } else if (const auto wrong = quantize(runtime, up.out, down)) {
    return "quantising the activations: " + *wrong;
  }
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
