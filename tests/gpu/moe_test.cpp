#include <algorithm>
#include <limits>

#include "bench/allocations.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "verify/moe_data.hpp"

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

  /// The layer with 16-bit weights and, if this GPU takes them, FP8 ones. All that calls with these
  /// numbers of tokens need is compiled in parallel.
  std::vector<Moe> warmed(Moe layer, std::initializer_list<int64_t> counts) const {
    std::vector<Moe> layers = {layer};
    layer.weight_dtype = DType::e4m3;
    if (Gpu::get().target.is_hopper()) layers.push_back(layer);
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
  for (const Moe& layer : warmed(small(), {37})) {
    for (const DType dtype : {DType::i32, DType::i64}) {
      MoeData data(layer, 37, {.fit = Fit::padded}, dtype);
      data.route(partly_skipped(layer, 37, dtype == DType::i32 ? narrow : wide));
      EXPECT_TRUE(is_right(layer, data)) << name_of(dtype);
      data.route(Ids(37 * layer.top_k, -1));
      EXPECT_TRUE(is_right(layer, data)) << name_of(dtype);
      EXPECT_THAT(data.out().bits(), testing::Each(0U));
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
  for (const Moe& layer : warmed(small(), {1, 37, 150, 1312, 1500})) {
    const MoeData data(layer, 1500, {});
    EXPECT_TRUE(is_right(layer, data));
    const std::vector<uint32_t> together = data.out().bits();
    data.out().poison();
    int64_t first = 0;
    for (const int64_t count : {37, 1, 1312, 150}) {
      MoeArgs args = data.args();
      for (Tensor* rows : {&args.tokens, &args.expert_ids, &args.router_weights, &args.out}) {
        const int64_t offset = first * rows->strides()[0] * size_of(rows->dtype());
        *rows = Tensor(static_cast<std::byte*>(rows->data()) + offset, rows->dtype(),
                       {count, rows->extents()[1]});
      }
      runtime_.moe(layer, args, stream());
      first += count;
    }
    EXPECT_TRUE(data.out().bits() == together) << text_of(layer, 1500);
  }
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
  for (const Moe& layer : warmed(small(), {5})) {
    MoeData data(layer, 5, {.fit = Fit::bare}, DType::i64);
    data.route(partly_skipped(layer, 5, {-1, 12, 1 << 30}));
    const Buffer workspace(runtime_.plan(layer).workspace_bytes(data.args()));
    EXPECT_TRUE(is_right_after(data, [&](MoeArgs args) {
      args.workspace = bytes_of(workspace);
      runtime_.moe(layer, args, stream());
    })) << text_of(layer, 5);
  }
}

}  // namespace
}  // namespace tilejit
