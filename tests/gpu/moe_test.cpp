#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "bench/allocations.hpp"
#include "templates/moe/params.cuh"
#include "tests/gpu/gpu_test.hpp"
#include "verify/moe_data.hpp"
#include "verify/quantize_check.hpp"

namespace tilejit {
namespace {

using verify::MoeData;
using verify::random_routing;

class MoeLayer : public GpuTest {
 protected:
  using Fit = verify::Fit;
  using Ids = std::vector<int64_t>;

  /// Neither width is a multiple of a tile, or of a block of scales.
  static Moe small() { return {.hidden = 272, .intermediate = 144, .experts = 12, .top_k = 3}; }

  /// The layer with 16-bit weights and, if this GPU takes them, FP8 ones.
  std::vector<Moe> warmed(Moe layer, std::initializer_list<int64_t> counts) const {
    std::vector<Moe> layers = {layer};
    layer.weight_dtype = DType::e4m3;
    if (Gpu::get().target.is_hopper()) layers.push_back(layer);
    return all_warmed(layers, counts);
  }

  /// Compiles in parallel all that calls with these numbers of tokens need.
  std::vector<Moe> all_warmed(const std::vector<Moe>& layers,
                              std::initializer_list<int64_t> counts) const {
    const Moe& layer = layers.front();
    std::vector<Problem> problems = {Problem(Quantize{layer.dtype})};
    for (const DType dtype : {layer.dtype, DType::e4m3, DType::f32}) {
      problems.emplace_back(Copy{dtype});
      problems.emplace_back(Fill{dtype, dtype == DType::f32 ? Pattern(Uniform{}) : Normal{}});
    }
    for (const Moe& each : layers) {
      for (const int64_t tokens : counts) problems.emplace_back(each, Range{tokens, tokens});
    }
    warm(problems);
    return layers;
  }

  static std::string text_of(const Moe& layer, int64_t tokens) {
    return Problem(layer, {tokens, tokens}).json();
  }

  testing::AssertionResult is_right_after(const MoeData& data,
                                          const std::function<void(const MoeArgs&)>& call) const {
    if (const auto wrong = data.check(runtime_, call)) return testing::AssertionFailure() << *wrong;
    if (!data.out().guards_are_intact())
      return testing::AssertionFailure() << "it wrote outside out";
    return testing::AssertionSuccess();
  }

  testing::AssertionResult is_right(const Moe& layer, const MoeData& data,
                                    const LaunchOptions& options = {}) const {
    return is_right_after(
               data, [&](const MoeArgs& args) { runtime_.moe(layer, args, stream(), options); })
           << "\nfor " << text_of(layer, data.args().tokens.extents()[0]);
  }

  /// Every fourth id is one of `others` in turn, and so are all those of the last token.
  static Ids partly_skipped(const Moe& layer, int64_t tokens, const Ids& others) {
    Ids ids = random_routing(layer, tokens, 2);
    for (size_t slot = 0; slot < ids.size(); ++slot) {
      if (slot % 4 == 1 || slot + layer.top_k >= ids.size())
        ids[slot] = others[slot / 4 % others.size()];
    }
    return ids;
  }

  static Tensor bytes_of(const Buffer& buffer) {
    return {buffer.data(), DType::u8, {static_cast<int64_t>(buffer.size())}};
  }

  /// One call with all these tokens must give the bits that a call for each count gives.
  void expect_same_bits_in_batches(const Moe& layer, std::initializer_list<int64_t> counts) const {
    const int64_t tokens = std::reduce(counts.begin(), counts.end());
    const MoeData data(layer, tokens, {});
    EXPECT_TRUE(is_right(layer, data));
    const std::vector<uint32_t> together = data.out().bits();
    data.out().poison();
    int64_t first = 0;
    for (const int64_t count : counts) {
      MoeArgs args = data.args();
      for (Tensor* rows : {&args.tokens, &args.expert_ids, &args.router_weights, &args.out}) {
        const int64_t offset = first * rows->strides()[0] * size_of(rows->dtype());
        *rows = Tensor(static_cast<std::byte*>(rows->data()) + offset, rows->dtype(),
                       {count, rows->extents()[1]});
      }
      runtime_.moe(layer, args, stream());
      first += count;
    }
    EXPECT_TRUE(data.out().bits() == together) << text_of(layer, tokens);
  }

  /// Every operand and the workspace end where their memory does.
  void expect_right_with_no_guards(const Moe& layer, int64_t tokens) const {
    MoeData data(layer, tokens, {.fit = Fit::bare}, DType::i64);
    data.route(partly_skipped(layer, tokens, {-1, 12, 1 << 30}));
    const Buffer workspace(runtime_.plan(layer).workspace_bytes(data.args()));
    EXPECT_TRUE(is_right_after(data, [&](MoeArgs args) {
      args.workspace = bytes_of(workspace);
      runtime_.moe(layer, args, stream());
    })) << text_of(layer, tokens);
  }
};

TEST_F(MoeLayer, MatchesTheReferenceInEveryDtype) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    Moe stated = small();
    stated.dtype = dtype;
    // The most tokens are several tiles of the sort, and of each expert's GEMMs.
    for (const Moe& layer : warmed(stated, {1, 37, 1500})) {
      for (const int64_t tokens : {1, 37, 1500})
        EXPECT_TRUE(is_right(layer, MoeData(layer, tokens, {})));
    }
  }
}

TEST_F(MoeLayer, Qwen3Sizes) {
  const Moe qwen3 = {.hidden = 2048, .intermediate = 768, .experts = 128, .top_k = 8};
  for (const Moe& layer : warmed(qwen3, {1, 200})) {
    for (const int64_t tokens : {1, 200})
      EXPECT_TRUE(is_right(layer, MoeData(layer, tokens, {}), {.constant_weights = true}));
  }
}

// Its experts take two passes to sort, and its choices two turns to sum.
TEST_F(MoeLayer, OddSizesAndStrides) {
  const Moe odd = {.hidden = 203,
                   .intermediate = 77,
                   .experts = 300,
                   .top_k = 9,
                   .activation = "gelu_tanh(gate) * (up + 1)"};
  for (const Moe& layer : warmed(odd, {50})) {
    for (const auto gating : {verify::Gating::separate, verify::Gating::interleaved}) {
      const bool is_separate = gating == verify::Gating::separate;
      MoeData data(layer, 50, {.fit = Fit::awkward, .gating = gating},
                   is_separate ? DType::i32 : DType::i64);
      data.route(partly_skipped(layer, 50, {-1, 300, 512}));
      EXPECT_TRUE(is_right(layer, data, {.sm_budget = is_separate ? 0 : 3}));
    }
  }
}

TEST_F(MoeLayer, IdsOutOfRangeAreSkipped) {
  using Narrow = std::numeric_limits<int32_t>;
  using Wide = std::numeric_limits<int64_t>;
  // The low bits of some are an expert's.
  const Ids narrow = {-1, 12, 13, 256, -256, Narrow::min(), Narrow::max()};
  const Ids wide = {-1, 12, (int64_t{1} << 32) + 2, -(int64_t{1} << 32), Wide::min(), Wide::max()};
  // The gather sorts the slots of 37 tokens itself, but not those of 43.
  for (const Moe& layer : warmed(small(), {37, 43})) {
    for (const auto& [tokens, dtype] :
         {std::pair{37, DType::i32}, {37, DType::i64}, {43, DType::i32}, {43, DType::i64}}) {
      MoeData data(layer, tokens, {.fit = Fit::padded}, dtype);
      data.route(partly_skipped(layer, tokens, dtype == DType::i32 ? narrow : wide));
      EXPECT_TRUE(is_right(layer, data)) << name_of(dtype);
      data.route(Ids(tokens * layer.top_k, -1));
      EXPECT_TRUE(is_right(layer, data)) << name_of(dtype);
      EXPECT_THAT(data.out().bits(), testing::Each(0U));
    }
  }
}

// With a budget of one SM, the gather's one block has more offsets to write than it has threads.
TEST_F(MoeLayer, EitherSideOfTheMostSlotsThatTheGatherSorts) {
  const Moe many = {.hidden = 72, .intermediate = 40, .experts = 600, .top_k = 1};
  for (const Moe& layer : warmed(many, {kFewSlots, kFewSlots + 1})) {
    for (const int64_t tokens : {kFewSlots, kFewSlots + 1}) {
      const MoeData data(layer, tokens, {});
      for (const int budget : {0, 1}) EXPECT_TRUE(is_right(layer, data, {.sm_budget = budget}));
    }
  }
}

TEST_F(MoeLayer, OneExpertMayHaveEveryTokenAndTheRestNone) {
  for (const Moe& layer : warmed(small(), {150})) {
    MoeData data(layer, 150, {});
    for (const int64_t expert : {0, 5, 11}) {
      data.route(Ids(150 * layer.top_k, expert));
      EXPECT_TRUE(is_right(layer, data)) << "expert " << expert;
    }
  }
}

TEST_F(MoeLayer, WorksInPlace) {
  for (const Moe& layer : warmed(small(), {150})) {
    MoeData data(layer, 150, {.fit = Fit::padded, .is_in_place = true});
    data.route(partly_skipped(layer, 150, {-1}));
    EXPECT_TRUE(is_right(layer, data));
  }
}

TEST_F(MoeLayer, ScratchMemoryMayHoldAnything) {
  const Gpu& gpu = Gpu::get();
  for (const Moe& layer : warmed(small(), {37})) {
    SCOPED_TRACE(text_of(layer, 37));
    MoeData data(layer, 37, {});
    data.route(partly_skipped(layer, 37, {-1}));
    const auto plan = runtime_.plan(layer);
    plan.prepare({37, 37});
    const int64_t bytes = plan.workspace_bytes(data.args());
    const Matrix workspace(DType::u8, 1, 1, bytes, {.offset = 16});
    // NaNs and -1, and then huge numbers.
    for (const unsigned char dirt : {0xff, 0x7b}) {
      EXPECT_TRUE(is_right_after(data, [&](MoeArgs args) {
        args.workspace = workspace.tensor();
        gpu.cuda.set_bytes(reinterpret_cast<CUdeviceptr>(args.workspace.data()), dirt, bytes,
                           stream());
        plan.run(args, stream());
      }));
      EXPECT_TRUE(workspace.guards_are_intact());
      EXPECT_TRUE(is_right_after(data, [&](const MoeArgs& args) {
        CUdeviceptr pooled = 0;
        driver().allocate_in_stream(&pooled, bytes, stream());
        gpu.cuda.set_bytes(pooled, dirt, bytes, stream());
        driver().free_in_stream(pooled, stream());
        plan.run(args, stream());
      }));
    }
  }
}

TEST_F(MoeLayer, OneGraphServesAnyRouting) {
  for (const Moe& layer : warmed(small(), {150})) {
    SCOPED_TRACE(text_of(layer, 150));
    MoeData data(layer, 150, {});
    const auto plan = runtime_.plan(layer);
    plan.prepare({150, 150});
    const Buffer workspace(plan.workspace_bytes(data.args()));
    for (const Tensor& scratch : {bytes_of(workspace), Tensor()}) {
      MoeArgs args = data.args();
      args.workspace = scratch;
      const verify::Graph graph([&] {
        const int64_t allocations = bench::allocations();
        plan.run(args, stream());
        EXPECT_EQ(bench::allocations(), allocations);
      });
      for (const Ids& ids : {random_routing(layer, 150, 3), Ids(150 * layer.top_k, 7),
                             Ids(150 * layer.top_k, -1), partly_skipped(layer, 150, {-1, 12})}) {
        data.route(ids);
        EXPECT_TRUE(is_right_after(data, [&](const MoeArgs& /*same*/) { graph.replay(); }));
      }
    }
  }
}

TEST_F(MoeLayer, ATokensBitsDoNotDependOnItsBatch) {
  for (const Moe& layer : warmed(small(), {1, 37, 150, 1312, 1500}))
    expect_same_bits_in_batches(layer, {37, 1, 1312, 150});
}

// Each layer reads what the one before wrote, and overwrites its workspace with another routing.
TEST_F(MoeLayer, OverlappedLayersMayShareTokensAndAWorkspace) {
  for (const Moe& layer : warmed(small(), {150})) {
    const MoeData first(layer, 150, {.is_in_place = true});
    MoeData second(layer, 150, {});
    second.route(partly_skipped(layer, 150, {-1}));
    const auto plan = runtime_.plan(layer);
    plan.prepare({150, 150});
    const Buffer workspace(plan.workspace_bytes(first.args()));
    const Tensor tokens = first.args().tokens;
    const auto bits_after_three_layers = [&](bool overlap) {
      verify::fill(tokens, Normal{1});
      const verify::Graph graph([&] {
        for (MoeArgs args : {first.args(), second.args(), first.args()}) {
          args.tokens = args.out = tokens;
          args.workspace = bytes_of(workspace);
          plan.run(args, stream(), {.overlap = overlap, .constant_weights = overlap});
        }
      });
      graph.replay();
      return first.out().bits();
    };
    const std::vector<uint32_t> isolated = bits_after_three_layers(false);
    constexpr uint32_t kInfinity = 0x7f80;
    EXPECT_TRUE(std::ranges::none_of(isolated, [](uint32_t x) { return (~x & kInfinity) == 0; }));
    for (int turn = 0; turn < 10; ++turn)
      EXPECT_TRUE(bits_after_three_layers(true) == isolated) << text_of(layer, 150);
  }
}

TEST_F(MoeLayer, MemcheckRaggedRowsAndSkippedIds) {
  for (const Moe& layer : warmed(small(), {5, 43})) {
    for (const int64_t tokens : {5, 43}) expect_right_with_no_guards(layer, tokens);
  }
}

/// The kinds of experts that need a Hopper GPU.
class MoeExperts : public MoeLayer {
 protected:
  static constexpr const char* kClampedSwiglu =
      "(clamp(up, -7, 7) + 1) * min(gate, 7) * sigmoid(1.702 * min(gate, 7))";

  void SetUp() override {
    MoeLayer::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (!Gpu::get().target.is_hopper()) GTEST_SKIP() << "these experts need a Hopper GPU";
  }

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

  /// With the gather's own sort and with the other, and with some ids skipped.
  void expect_right(const std::vector<Moe>& layers) const {
    for (const Moe& layer : all_warmed(layers, {2, 150})) {
      for (const int64_t tokens : {2, 150}) {
        MoeData data(layer, tokens, {.fit = Fit::awkward});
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
  for (const Moe& layer : {fp8(Scaling::tensor), fp8(Scaling::row)})
    expect_right_with_no_guards(layer, 2);
}

TEST_F(MoeExperts, MemcheckNoGate) {
  expect_right_with_no_guards(without_gate(with_biases(fp8(Scaling::block))), 2);
}

}  // namespace
}  // namespace tilejit
