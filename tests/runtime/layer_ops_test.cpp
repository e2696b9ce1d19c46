// Norms, rotary embedding, attention and routing, as far as they go with no GPU.

#include <bit>

#include "runtime/nvrtc.hpp"
#include "runtime/parallel.hpp"
#include "runtime/state.hpp"
#include "tests/refusal.hpp"
#include "tests/runtime/sources.hpp"

namespace tilejit {
namespace {

using enum DType;

/// Tensors of different numbers are far apart.
Tensor numbered(intptr_t number, DType dtype, const Coord& shape, intptr_t offset = 0) {
  return {std::bit_cast<void*>((number << 36) + offset), dtype, shape};
}

/// A call whose arguments `change` has made bad.
template <class Problem, class Change>
auto changed_call(const Problem& problem, typename Problem::Args args, Change change) {
  change(args);
  return [=] { Runtime().plan(problem).run(args); };
}

TEST(LayerOps, CompileCleanly) {
  const auto sources = sources_of(
      {{R"({"op":"norm","dtype":"bf16","kind":"gemma","scaling":"block"})", "h100"},
       {R"({"op":"norm","dtype":"f16","kind":"layer"})", "a100"},
       {R"({"op":"rope","dtype":"bf16"})", "h100"},
       {R"({"op":"rope","dtype":"f16","pairing":"adjacent","norm":"rms","cache_dtype":"e4m3"})",
        "h100"},
       {R"({"op":"attention","dtype":"bf16","head_size":128})", "h100"},
       {R"({"op":"attention","dtype":"f16","head_size":256,"cache_dtype":"e4m3"})", "h100"},
       {R"({"op":"attention","dtype":"f16","head_size":64})", "h100"},
       {R"({"op":"attention","dtype":"bf16","head_size":64})", "l40s"},
       {R"({"op":"attention","dtype":"bf16","head_size":128,"cache_dtype":"e4m3"})", "a100"},
       {R"({"op":"attention","dtype":"bf16","head_size":256})", "l40s"},
       {R"({"op":"attention","dtype":"bf16","head_size":128})", "b200"},
       {R"({"op":"attention","dtype":"f16","head_size":256})", "rtx5090"},
       {R"({"op":"route","dtype":"f32","scoring":"sigmoid"})", "a100"}});
  parallel_for(sources.size(), [&](size_t i) {
    const auto& [source, target] = sources[i];
    const std::string log = Nvrtc::get().compile(source, target).log;
    EXPECT_THAT(
        log, AllOf(testing::HasSubstr(" 0 bytes stack frame"), Not(testing::HasSubstr("warning")),
                   Not(testing::HasSubstr("serialized"))))
        << source.name;
    // With fewer, its consumers would wait for their registers for ever.
    if (source.text.find("setmaxnreg") != std::string::npos) {
      EXPECT_THAT(log, testing::HasSubstr("Used 168 registers")) << source.name;
    }
  });
}

TEST(LayerOps, AttentionFitsTheSharedMemoryOfEveryCard) {
  for (const char* card : {"h100", "a100", "l40s", "b200", "rtx5090"}) {
    const Target target = parse_target(card);
    for (const int head_size : {64, 128, 256}) {
      const KernelSource source =
          open_problem(Problem(Attention{bf16, head_size}))->kernels(target)->emit(0);
      EXPECT_LE(source.max_shared_bytes, target.shared_bytes()) << card << head_size;
    }
  }
}

TEST(LayerOps, BadNormsAreRefused) {
  const NormArgs good = {numbered(1, bf16, {4, 64}), numbered(2, bf16, {4, 64})};
  const auto with = [&](auto change) { return changed_call(Norm{}, good, change); };
  EXPECT_THAT(with([](auto& it) { it.weight = numbered(3, bf16, {63}); }),
              is_refused("weight is [63]", "[N] = [64]"));
  EXPECT_THAT(with([](auto& it) { it.bias = numbered(3, f32, {64}); }), is_refused("bias is f32"));
  EXPECT_THAT(with([](auto& it) { it.residual = it.in; }), is_refused("residual overlaps"));
  EXPECT_THAT(with([](auto& it) { it.residual_out = numbered(3, bf16, {4, 64}); }),
              is_refused("residual_out is given"));
  EXPECT_THAT(with([](auto& it) { it.out = numbered(1, bf16, {4, 64}, 16); }),
              is_refused("out overlaps in"));
  EXPECT_THAT(with([](auto& it) { it.scales = numbered(3, f32, {4, 1}); }),
              is_refused("no scaling"));
  EXPECT_THAT(with([](auto& it) { it.epsilon = -1; }), is_refused("epsilon"));
  EXPECT_THAT(with([](auto& it) { it.in = numbered(1, bf16, {1, 24577}); }),
              is_refused("at most 24576"));
  EXPECT_THAT([] { Runtime().plan(Norm{f32}); }, is_refused("bf16 or f16"));
}

TEST(LayerOps, BadRotationsAreRefused) {
  const RopeArgs good = {.k = numbered(1, bf16, {4, 2, 64}),
                         .cos = numbered(2, f32, {9, 32}),
                         .sin = numbered(3, f32, {9, 32})};
  const auto with = [&](auto change) { return changed_call(Rope{}, good, change); };
  EXPECT_THAT(with([](auto& it) { it.cos = it.sin = {}; }), is_refused("nothing to do"));
  EXPECT_THAT(with([](auto& it) { it.cos = it.sin = numbered(2, f32, {9, 64}); }),
              is_refused("up to half of head_size 64"));
  EXPECT_THAT(with([](auto& it) { it.cos = it.sin = numbered(2, f32, {3, 32}); }),
              is_refused("too few for 4 tokens"));
  EXPECT_THAT(with([](auto& it) { it.q = it.k; }), is_refused("overlaps"));
  EXPECT_THAT(with([](auto& it) { it.q = numbered(4, bf16, {4, 2, 64}, 2); }),
              is_refused("16 bytes"));
  EXPECT_THAT(with([](auto& it) { it.slots = numbered(4, i32, {4}); }),
              is_refused("k_cache is not"));
  EXPECT_THAT(with([](auto& it) { it.k_weight = numbered(4, bf16, {64}); }), is_refused("no norm"));
}

AttentionArgs two_sequences() {
  return {.q = numbered(1, bf16, {2, 8, 128}),
          .k_cache = numbered(2, bf16, {500, 16, 2, 128}),
          .v_cache = numbered(3, bf16, {500, 16, 2, 128}),
          .out = numbered(4, bf16, {2, 8, 128}),
          .lengths = numbered(5, i32, {2}),
          .page_table = numbered(6, i32, {2, 250})};
}

TEST(LayerOps, BadAttentionIsRefused) {
  const auto with = [&](auto change) { return changed_call(Attention{}, two_sequences(), change); };
  EXPECT_THAT(with([](auto& it) { it.q = numbered(1, bf16, {2, 7, 128}); }), is_refused("7 heads"));
  EXPECT_THAT(with([](auto& it) { it.out = it.q; }), is_refused("out overlaps q"));
  EXPECT_THAT(with([](auto& it) { it.lengths = numbered(5, i64, {2}); }),
              is_refused("must be i32"));
  EXPECT_THAT(with([](auto& it) { it.starts = numbered(7, i32, {2}); }),
              is_refused("sequences + 1"));
  EXPECT_THAT(with([](auto& it) { it.k_scale = numbered(7, f32, {1}); }), is_refused("not e4m3"));
  EXPECT_THAT(with([](auto& it) { it.window = -1; }), is_refused("window is -1"));
  EXPECT_THAT(with([](auto& it) { it.scale = 0; }), is_refused("scale is 0"));
  EXPECT_THAT(with([](auto& it) { it.workspace = numbered(7, u8, {16}); }),
              is_refused("workspace"));
  EXPECT_THAT(with([](auto& it) {
                it.q = numbered(1, bf16, {3, 8, 128});
                it.out = numbered(4, bf16, {3, 8, 128});
              }),
              is_refused("give starts"));
  EXPECT_THAT([] { Runtime().plan(Attention{bf16, 96}); }, is_refused("64, 128 or 256"));
}

TEST(LayerOps, AttentionsWorkspaceIsBounded) {
  const auto plan = Runtime().plan(Attention{});
  AttentionArgs args = two_sequences();
  args.page_table = numbered(6, i32, {2, 16});
  EXPECT_EQ(plan.workspace_bytes(args), 0);
  args.page_table = numbered(6, i32, {2, 1 << 22});
  EXPECT_THAT(plan.workspace_bytes(args),
              testing::AllOf(testing::Gt(63 << 20), testing::Le(64 << 20)));
}

TEST(LayerOps, BadRoutingIsRefused) {
  const RouteArgs good = {numbered(1, bf16, {4, 64}), numbered(2, i32, {4, 9}),
                          numbered(3, f32, {4, 9})};
  const auto with = [&](auto change) { return changed_call(Route{}, good, change); };
  EXPECT_THAT(with([](auto& it) { it.groups = 5; }), is_refused("divide the 64 experts"));
  EXPECT_THAT(with([](auto& it) { it.top_groups = 2; }), is_refused("top_groups is 2"));
  EXPECT_THAT(with([](auto& it) { it.groups = 8; }), is_refused("top_k is 9", "1 to 8"));
  EXPECT_THAT(with([](auto& it) { it.logits = numbered(1, bf16, {4, 1025}); }),
              is_refused("1 to 1024"));
  EXPECT_THAT(with([](auto& it) { it.router_weights = numbered(3, bf16, {4, 9}); }),
              is_refused("must be f32"));
}

}  // namespace
}  // namespace tilejit
