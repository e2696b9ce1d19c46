#include "tests/gpu/layer_test.hpp"
#include "verify/host_copy.hpp"

namespace tilejit {
namespace {

using enum DType;

class Routing : public GpuTest {
 protected:
  void check_seeded(std::initializer_list<Route> problems, std::initializer_list<int64_t> counts) {
    warm(problems);
    Seeded random(counts.size());
    for (const Route& problem : problems) {
      for (const int64_t experts : counts) {
        Arena made;
        const int64_t tokens = random.size(300);
        const int64_t groups = experts % 8 == 0 ? random.pick({1, 4, 8}) : 1;
        const int64_t top_groups = random.between(1, groups);
        const int64_t top_k = random.size(std::min<int64_t>(32, experts / groups * top_groups));
        RouteArgs args = {
            .logits = made.matrix(problem.dtype, tokens, experts, random.pick({0, 3})),
            .expert_ids = made.matrix(random.pick({i32, i64}), tokens, top_k, random.pick({0, 1})),
            .router_weights = made.matrix(f32, tokens, top_k, random.pick({0, 2})),
            .groups = groups,
            .top_groups = top_groups,
            .renormalize = random.pick({true, false}),
            .scale = random.pick({1.0, 2.5})};
        verify::fill(args.logits, Normal{uint64_t(experts)});
        if (random.between(0, 1) == 0)
          args.bias = made.vector(random.pick({f32, problem.dtype}), experts, Normal{1, 0, 0.1});
        SCOPED_TRACE(fmt::format("{}: {}", Problem(problem).json(), describe(args.logits)));
        const auto call = [&] { runtime_.plan(problem).run(args, stream(), any_options(random)); };
        ASSERT_EQ(verify::check_route(problem, args, call), std::nullopt);
        ASSERT_TRUE(made.guards_are_intact());
      }
    }
  }
};

TEST_F(Routing, SeededLogitsOfEveryKind) {
  check_seeded({{bf16}, {f32}, {f16, Route::Scoring::sigmoid}, {f32, Route::Scoring::sigmoid}},
               {1, 2, 8, 31, 32, 60, 64, 128, 128, 160, 256, 256, 384, 1024});
}

TEST_F(Routing, MemcheckOddCounts) { check_seeded({{bf16}}, {3, 40, 1023}); }

TEST_F(Routing, TiesGoToTheLowerIndexAndANanIsChosenLast) {
  Arena made;
  const std::vector<float> logits = {1, 2, 2, 1, 2, NAN, -0.0F, NAN, 0, -INFINITY};
  const RouteArgs args = {.logits = made.copy_of(logits, f32, {2, 5}),
                          .expert_ids = made.matrix(i32, 2, 4),
                          .router_weights = made.matrix(f32, 2, 4)};
  runtime_.plan(Route{f32}).run(args, stream());
  const verify::HostCopy ids(args.expert_ids);
  EXPECT_THAT(ids.row(0), testing::ElementsAre(1, 2, 4, 0));
  EXPECT_THAT(ids.row(1), testing::ElementsAre(1, 3, 0, 2));
  EXPECT_THAT(verify::HostCopy(args.router_weights).row(1), testing::ElementsAre(0.5, 0.5, 0, 0));
}

}  // namespace
}  // namespace tilejit
