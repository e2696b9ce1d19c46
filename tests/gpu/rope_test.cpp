#include "tests/gpu/layer_test.hpp"

namespace tilejit {
namespace {

using enum DType;

class Rotating : public GpuTest {
 protected:
  /// Positions may lie outside the table, and are then clamped.
  void add_angles(RopeArgs& args, Arena& made) {
    const int64_t tokens = extent_at(args.k, 2);
    const int64_t most = extent_at(args.k, 0) / 16;
    const int64_t pairs = 8 * random_.pick({most, random_.between(1, most)});
    const DType dtype = random_.pick({f32, args.k.dtype()});
    args.cos = Arena::filled(made.matrix(dtype, tokens + 9, pairs, pairs), Uniform{1, -1, 1});
    args.sin = Arena::filled(made.matrix(dtype, tokens + 9, pairs, 8), Uniform{2, -1, 1});
    if (random_.between(0, 3) == 0) return;
    std::vector<int32_t> positions(tokens);
    for (int32_t& position : positions) position = int32_t(random_.between(-2, tokens + 12));
    args.positions = made.table(positions, random_.pick({i32, i64}));
  }

  /// Some slots lie outside the cache, and are then skipped.
  void add_cache(RopeArgs& args, Arena& made, DType dtype) {
    const int64_t tokens = extent_at(args.k, 2);
    const int64_t kv_heads = extent_at(args.k, 1);
    const int64_t head_size = extent_at(args.k, 0);
    const int64_t page_size = random_.pick({1, 16, 48});
    const int64_t pages = ceil_div(tokens, page_size) + 2;
    const Tensor cache = made.matrix(dtype, pages, 2 * page_size * kv_heads * head_size);
    const CacheOrder order = any_order(random_);
    args.k_cache = cache_in(cache, 0, order, kv_heads, head_size);
    args.v_cache = cache_in(cache, 1, order, kv_heads, head_size);
    std::vector<int32_t> slots = shuffled(pages * page_size, random_);
    slots.resize(tokens);
    for (int32_t& slot : slots) slot = random_.pick({slot, slot, slot, -1, int(pages * page_size)});
    args.slots = made.table(slots, random_.pick({i32, i64}));
    if (dtype != e4m3) return;
    args.k_scale = made.vector(f32, random_.pick<int64_t>({1, kv_heads}), Uniform{3, 0.004, 0.02});
    if (random_.between(0, 1) == 0) args.v_scale = made.vector(f32, kv_heads, Uniform{4, 0.5, 2});
  }

  void check_seeded(std::initializer_list<Rope> problems, std::initializer_list<int64_t> sizes) {
    warm(problems);
    for (const Rope& problem : problems) {
      for (const int64_t head_size : sizes) {
        Arena made;
        const int64_t kv_heads = random_.size(8);
        const int64_t heads = kv_heads * random_.size(8);
        const Tensor qkv = made.matrix(problem.dtype, random_.size(70),
                                       (heads + 2 * kv_heads) * head_size, random_.pick({0, 0, 8}));
        verify::fill(qkv, Normal{uint64_t(head_size)});
        RopeArgs args = {.k = heads_in(qkv, heads, kv_heads, head_size)};
        if (random_.between(0, 5) > 0) args.q = heads_in(qkv, 0, heads, head_size);
        if (random_.between(0, 3) > 0) {
          args.v = heads_in(qkv, heads + kv_heads, kv_heads, head_size);
          add_cache(args, made, problem.cache_dtype.value_or(problem.dtype));
        }
        if (args.v.data() == nullptr || random_.between(0, 5) > 0) add_angles(args, made);
        if (problem.norm) args.k_weight = made.vector(problem.dtype, head_size, Normal{5});
        if (problem.norm && args.q.data() != nullptr)
          args.q_weight = made.vector(problem.dtype, head_size, Normal{6});
        SCOPED_TRACE(fmt::format("{}: {}", Problem(problem).json(), describe(args.k)));
        const auto call = [&] { runtime_.plan(problem).run(args, stream(), any_options(random_)); };
        ASSERT_EQ(verify::check_rope(problem, args, call), std::nullopt);
        ASSERT_TRUE(made.guards_are_intact());
      }
    }
  }

  Seeded random_{1};
};

TEST_F(Rotating, SeededHeadsOfEveryKind) {
  check_seeded({{bf16},
                {f16, Rope::Pairing::adjacent},
                {bf16, Rope::Pairing::halves, Norm::Kind::rms},
                {f16, Rope::Pairing::halves, Norm::Kind::gemma, e4m3},
                {bf16, Rope::Pairing::adjacent, std::nullopt, e4m3}},
               {16, 32, 64, 64, 80, 96, 128, 128, 128, 256, 512});
}

TEST_F(Rotating, MemcheckOddHeads) {
  check_seeded({{bf16, Rope::Pairing::halves, Norm::Kind::rms}}, {48, 80, 128});
}

}  // namespace
}  // namespace tilejit
