#include "tests/gpu/moe_test.hpp"

#include <algorithm>
#include <limits>

#include "bench/allocations.hpp"
#include "templates/moe/params.cuh"

namespace tilejit {
namespace {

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

// An awkward fit misaligns the token, which then has to be gathered.
TEST_F(MoeLayer, ALoneTokenSkipsAnyOfItsExperts) {
  for (const Moe& layer : warmed(small(), {1})) {
    for (const auto& [fit, dtype] : {std::pair{Fit::padded, DType::i32},
                                     {Fit::padded, DType::i64},
                                     {Fit::awkward, DType::i32}}) {
      MoeData data(layer, 1, {.fit = fit, .is_in_place = dtype == DType::i64}, dtype);
      const int64_t far = dtype == DType::i64 ? (int64_t{1} << 32) + 2 : 12;
      for (const Ids& ids : {Ids{11, 0, 4}, Ids{-1, 7, 7}, Ids{3, far, -1}, Ids{-1, -1, far}}) {
        data.route(ids);
        for (const int budget : {0, 2}) {
          EXPECT_TRUE(is_right(layer, data, {.sm_budget = budget, .constant_weights = true}))
              << testing::PrintToString(ids);
        }
      }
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
  for (const Moe& layer : warmed(small(), {1, 20, 150})) {
    for (const int64_t count : {1, 20, 150}) {
      const MoeData first(layer, count, {.is_in_place = true});
      MoeData second(layer, count, {});
      Ids ids = random_routing(layer, count, 2);
      ids.front() = -1;
      second.route(ids);
      const auto plan = runtime_.plan(layer);
      plan.prepare({count, count});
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
        EXPECT_TRUE(bits_after_three_layers(true) == isolated) << text_of(layer, count);
    }
  }
}

TEST_F(MoeLayer, MemcheckRaggedRowsAndSkippedIds) {
  for (const Moe& layer : warmed(small(), {1, 5, 43})) {
    for (const int64_t tokens : {1, 5, 43}) expect_right_with_no_guards(layer, tokens);
  }
}

}  // namespace
}  // namespace tilejit
