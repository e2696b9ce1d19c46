// Experts that are packed, have scales for rows, have biases or have no gate.

#include <algorithm>
#include <array>
#include <cmath>

#include "tests/gpu/moe_test.hpp"
#include "verify/host_copy.hpp"

namespace tilejit {
namespace {

class MoeExperts : public MoeLayer {
 protected:
  static constexpr const char* kClampedSwiglu =
      "(clamp(up, -7, 7) + 1) * min(gate, 7) * sigmoid(1.702 * min(gate, 7))";

  /// The widths are multiples of the format's group, and as far as may be of nothing larger.
  static Moe packed(const char* format, int64_t group = 32, DType dtype = DType::bf16) {
    return {.hidden = 9 * group,
            .intermediate = 5 * group,
            .experts = 6,
            .top_k = 3,
            .dtype = dtype,
            .weight_format = format};
  }

  static Moe fp8(Scaling scaling) {
    Moe layer = small();
    layer.weight_dtype = DType::e4m3;
    layer.scaling = scaling;
    return layer;
  }

  static Moe with_biases(Moe layer) {
    layer.has_biases = true;
    return layer;
  }

  static Moe without_gate(Moe layer) {
    layer.activation = "relu(up) * relu(up)";
    return layer;
  }

  /// With no sort, with the gather's own and with the other, and with some ids skipped.
  void expect_right(const std::vector<Moe>& layers) const {
    for (const Moe& layer : all_warmed(layers, {1, 2, 150})) {
      for (const int64_t tokens : {1, 2, 150}) {
        MoeData data(layer, tokens, {.fit = tokens == 1 ? Fit::padded : Fit::awkward});
        data.route(partly_skipped(layer, tokens, {-1, layer.experts}));
        EXPECT_TRUE(is_right(layer, data));
      }
    }
  }
};

TEST_F(MoeExperts, Packed) {
  expect_right(
      {packed("int4_g128_zp", 128, DType::f16), packed("nvfp4", 16), packed("e4m3_channel")});
}

TEST_F(MoeExperts, Fp8WithTensorAndChannelScales) {
  if (!Gpu::get().target.has_fp8()) GTEST_SKIP() << "no FP8";
  Moe rounded = fp8(Scaling::row);
  rounded.dtype = DType::f16;
  rounded.scale_fmt = ScaleFormat::ue8m0;
  // A vector of scales is then as long as either width, and must still be read by expert.
  Moe square = fp8(Scaling::tensor);
  square.hidden = square.intermediate = square.experts = 48;
  // A row is then more than the gather holds in registers, and ends inside a segment.
  Moe wide = fp8(Scaling::row);
  wide.hidden = 8203;
  expect_right({fp8(Scaling::tensor), fp8(Scaling::row), rounded, square, wide});
}

TEST_F(MoeExperts, Biases) {
  Moe single = small();
  single.experts = 1;
  expect_right({with_biases(small()), with_biases(single), with_biases(packed("mxfp4")),
                with_biases(fp8(Scaling::block)), with_biases(fp8(Scaling::tensor))});
}

TEST_F(MoeExperts, NoGate) {
  expect_right({without_gate(small()), without_gate(with_biases(packed("nvfp4", 16))),
                without_gate(with_biases(fp8(Scaling::block))), without_gate(fp8(Scaling::row))});
}

TEST_F(MoeExperts, GptOssSizes) {
  const Moe gpt_oss = {.hidden = 2880,
                       .intermediate = 2880,
                       .experts = 8,
                       .top_k = 4,
                       .activation = kClampedSwiglu,
                       .weight_format = "mxfp4",
                       .has_biases = true};
  for (const Moe& layer : all_warmed({gpt_oss}, {1, 70})) {
    for (const int64_t tokens : {1, 70})
      EXPECT_TRUE(is_right(layer, MoeData(layer, tokens, {}), {.constant_weights = true}));
  }
}

TEST_F(MoeExperts, ATokensBitsDoNotDependOnItsBatch) {
  const std::vector layers = {with_biases(packed("mxfp4", 128)), fp8(Scaling::tensor),
                              without_gate(fp8(Scaling::row))};
  for (const Moe& layer : all_warmed(layers, {1, 2, 150, 447, 600}))
    expect_same_bits_in_batches(layer, {2, 1, 447, 150});
}

/// One projection of each expert as a gpt-oss checkpoint stores it, with random values.
class GptOssProjection {
 public:
  GptOssProjection(const Moe& layer, int64_t n, int64_t k, uint64_t seed)
      : layer_(layer),
        n_(n),
        k_(k),
        blocks_(random(DType::u8, k / 2, Uniform{seed})),
        scales_(random(DType::u8, k / 32, Uniform{seed + 1, 124, 125})),
        bias_(random(layer.dtype, 1, Normal{seed + 2, 0, 3})),
        host_blocks_(blocks_.tensor()),
        host_scales_(scales_.tensor()),
        host_bias_(bias_.tensor()) {}

  /// Of every `step`th row from `first` on.
  Tensor packed(const Runtime& runtime, int64_t first, int64_t step) {
    const int64_t n = n_ / step;
    const int64_t bytes = packed_bytes("mxfp4", layer_.dtype, n, k_);
    const Tensor out(packed_.emplace_back(layer_.experts * bytes).data(), DType::u8,
                     {layer_.experts, bytes});
    const int64_t groups = k_ / 32;
    const Tensor codes(start_of(blocks_, first), DType::u8, {layer_.experts, n, groups, 16},
                       {n_ * k_ / 2, step * k_ / 2, 16, 1});
    const Tensor scales(start_of(scales_, first), DType::u8, {layer_.experts, n, groups},
                        {n_ * groups, step * groups, 1});
    runtime.plan(Pack{n, k_, "mxfp4", layer_.dtype, Checkpoint::gpt_oss})
        .run({codes, scales, out}, Gpu::get().stream);
    return out;
  }

  Tensor bias(int64_t first, int64_t step) const {
    return {start_of(bias_, first), layer_.dtype, {layer_.experts, n_ / step}, {n_, step}};
  }

  /// One row's product with `x`, plus its bias, and the sum of those terms' magnitudes.
  std::pair<double, double> apply(int64_t expert, int64_t row, const std::vector<double>& x) const {
    constexpr std::array kValues = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
    row += expert * n_;
    double sum = host_bias_.value(row, 0);
    double magnitude = std::abs(sum);
    for (int64_t k = 0; k < k_; ++k) {
      const int code = std::to_integer<int>(*host_blocks_.element(row, k / 2)) >> (k % 2 * 4);
      const int exponent = std::to_integer<int>(*host_scales_.element(row, k / 32)) - 127;
      const double term = std::ldexp(kValues.at(code & 7), exponent) * x[k];
      sum += (code & 8) == 0 ? term : -term;
      magnitude += std::abs(term);
    }
    return {sum, magnitude};
  }

 private:
  Matrix random(DType dtype, int64_t columns, const Pattern& pattern) const {
    Matrix matrix(dtype, 1, layer_.experts * n_, columns);
    verify::fill(matrix.tensor(), pattern);
    return matrix;
  }

  static void* start_of(const Matrix& matrix, int64_t row) {
    return rows_of(matrix.tensor(), row, 1).data();
  }

  Moe layer_;
  int64_t n_;
  int64_t k_;
  Matrix blocks_, scales_, bias_;
  verify::HostCopy host_blocks_, host_scales_, host_bias_;
  std::vector<Buffer> packed_;
};

// The reference here is the model's own formula on the checkpoint's bytes, all on the host.
TEST_F(MoeExperts, AGptOssCheckpointGivesTheModelsFormula) {
  Moe layer = with_biases(packed("mxfp4", 32, DType::f16));
  layer.activation = kClampedSwiglu;
  GptOssProjection gate_up(layer, 2 * layer.intermediate, layer.hidden, 1);
  GptOssProjection down(layer, layer.hidden, layer.intermediate, 4);
  const Matrix token(layer.dtype, 1, 1, layer.hidden);
  const Matrix out(layer.dtype, 1, 1, layer.hidden);
  verify::fill(token.tensor(), Normal{7, 0, 0.5});
  const std::vector<int32_t> ids = {5, 0, 2};
  const std::vector<float> weights = {0.5F, 0.3F, 0.2F};
  const Buffer ids_on_gpu(ids.size() * sizeof(int32_t));
  const Buffer weights_on_gpu(weights.size() * sizeof(float));
  ids_on_gpu.upload(ids);
  weights_on_gpu.upload(weights);
  runtime_.moe(layer,
               {.tokens = rows_of(token.tensor(), 0, 1),
                .expert_ids = Tensor(ids_on_gpu.data(), DType::i32, {1, 3}),
                .router_weights = Tensor(weights_on_gpu.data(), DType::f32, {1, 3}),
                .gate = gate_up.packed(runtime_, 0, 2),
                .up = gate_up.packed(runtime_, 1, 2),
                .down = down.packed(runtime_, 0, 1),
                .out = rows_of(out.tensor(), 0, 1),
                .gate_bias = gate_up.bias(0, 2),
                .up_bias = gate_up.bias(1, 2),
                .down_bias = down.bias(0, 1)},
               stream());

  const verify::HostCopy given(token.tensor());
  std::vector<double> x(layer.hidden);
  for (int64_t k = 0; k < layer.hidden; ++k) x[k] = given.value(0, k);
  std::vector<double> expected(layer.hidden);
  std::vector<double> magnitudes(layer.hidden);
  for (size_t choice = 0; choice < ids.size(); ++choice) {
    std::vector<double> middle(layer.intermediate);
    for (int64_t i = 0; i < layer.intermediate; ++i) {
      const double gate = std::min(gate_up.apply(ids[choice], 2 * i, x).first, 7.0);
      const double up = std::clamp(gate_up.apply(ids[choice], 2 * i + 1, x).first, -7.0, 7.0);
      middle[i] = (up + 1) * gate / (1 + std::exp(-1.702 * gate));
    }
    for (int64_t i = 0; i < layer.hidden; ++i) {
      const auto [sum, magnitude] = down.apply(ids[choice], i, middle);
      expected[i] += weights[choice] * sum;
      magnitudes[i] += weights[choice] * magnitude;
    }
  }
  // Each term is rounded to f16 three times. All the errors of f32 are less than one more.
  const verify::HostCopy got(out.tensor());
  for (int64_t i = 0; i < layer.hidden; ++i)
    ASSERT_NEAR(got.value(0, i), expected[i], 4 * 0x1p-11 * magnitudes[i]) << "column " << i;
}

TEST_F(MoeExperts, MemcheckPackedWithBiases) {
  expect_right_with_no_guards(with_biases(packed("mxfp4")), 2);
}

TEST_F(MoeExperts, MemcheckRowScales) {
  if (!Gpu::get().target.has_fp8()) GTEST_SKIP() << "no FP8";
  for (const Moe& layer : {fp8(Scaling::tensor), fp8(Scaling::row)})
    expect_right_with_no_guards(layer, 2);
}

TEST_F(MoeExperts, MemcheckNoGate) {
  if (!Gpu::get().target.has_fp8()) GTEST_SKIP() << "no FP8";
  expect_right_with_no_guards(without_gate(with_biases(fp8(Scaling::block))), 2);
}

}  // namespace
}  // namespace tilejit
