// Sorted and masked groups, and indexed batches.

#include <algorithm>
#include <climits>

#include "tests/gpu/gemm_test.hpp"
#include "tests/seeded.hpp"

namespace tilejit::gemm {
namespace {

using GemmGroupTiles = GemmCasesTest;
using GemmGroups = GemmCasesTest;

/// A plain problem, the first projection of a layer of experts, and one with each operand's kind.
constexpr std::array kGroupedProblems = {
    "n=300 k=400", "n=300 k=400 dtype=e4m3 scaling=block out_dtype=e4m3 epilogue=silu(gate)*up",
    "n=300 k=400 dtype=e4m3 scaling=row epilogue=(acc*alpha+bias)*weight+r "
    "operands=alpha:scalar:f32,bias:row,weight:column:f32,r:matrix"};

std::string grouped(const std::string& words, const char* grouping, size_t groups) {
  return fmt::format("{} grouping={} groups={}", words, grouping, groups);
}

Case sorted_case(const std::string& words, int64_t m, const std::vector<int32_t>& offsets,
                 const verify::Arrangement& arrangement = {.fit = Fit::padded}) {
  return {grouped(words, "sorted", offsets.size() - 1), m, arrangement, offsets};
}

Case masked_case(const std::string& words, int64_t m, const std::vector<int32_t>& counts,
                 const verify::Arrangement& arrangement = {.fit = Fit::padded}) {
  return {grouped(words, "masked", counts.size()), m, arrangement, counts};
}

/// The batch chooses among four matrices of weights.
Case indexed_case(const std::string& words, int64_t m, const std::vector<int32_t>& offsets,
                  Fit fit = Fit::padded) {
  return {grouped(words, "indexed", 4), m, {.batch = std::ssize(offsets), .fit = fit}, offsets};
}

/// Each also on 8 SMs, and the 16-bit ones on the general path.
std::vector<Case> in_each_way(const std::vector<Case>& cases) {
  std::vector<Case> all;
  for (const Case& stated : cases) {
    all.push_back(stated);
    all.emplace_back(stated).options = {.sm_budget = 8, .constant_weights = true};
    if (stated.words.find("e4m3") == std::string::npos)
      all.emplace_back(stated).arrangement.a_offset = 1;
  }
  return all;
}

TEST_F(GemmGroupTiles, SomeSorted) {
  const std::vector<int32_t> offsets = {3, 4, 4, 71, 330, 330, 458, 465};
  check_tiles(
      Tiles::one_of_each_height,
      {sorted_case("n=603 k=400", 470, offsets),
       sorted_case("n=603 k=1099 dtype=e4m3 scaling=block", 470, offsets),
       sorted_case(kGroupedProblems[1], 470, offsets),
       sorted_case(kGroupedProblems[2], 470, offsets, {.fit = Fit::padded, .is_in_place = true})});
}

TEST_F(GemmGroupTiles, SomeMasked) {
  const std::vector<int32_t> counts = {1, 0, 259, 270, 128};
  check_tiles(Tiles::one_of_each_height,
              {masked_case("n=300 k=400 dtype=f16 epilogue=silu(gate)*up", 270, counts),
               masked_case("n=300 k=1099 dtype=e4m3 scaling=block", 270, counts),
               masked_case("n=300 k=400 dtype=e4m3 out_dtype=e4m3", 270, counts)});
}

TEST_F(GemmGroups, EmptyExpertsAndOneWithEveryToken) {
  std::vector<Case> cases;
  for (const char* words : kGroupedProblems) {
    for (const int32_t m : {20, 300}) {
      cases.push_back(sorted_case(words, m, {0, 0, 0, m, m}));
      cases.push_back(sorted_case(words, m, {0, 0, 0, 0, 0}));
      cases.push_back(
          sorted_case(words, m, {2, 2, 9, 9, m - 3}, {.fit = Fit::awkward, .scales = Major::row}));
      cases.push_back(masked_case(words, m, {0, 0, m, 0}));
      cases.push_back(masked_case(words, m, {0, 0, 0, 0}));
      cases.push_back(
          masked_case(words, m, {m - 3, 0, 1, 9}, {.fit = Fit::awkward, .scales = Major::row}));
    }
  }
  check_each(in_each_way(cases));
}

// Rows that two groups claim may hold either's result.
TEST_F(GemmGroups, OffsetsAndCountsOutOfRangeWriteNothingOutOfBounds) {
  std::vector<Case> cases;
  for (const char* words : kGroupedProblems) {
    for (const int32_t m : {20, 300}) {
      cases.push_back(sorted_case(words, m, {-7, -1, 9, m + 1, INT_MAX}));
      cases.push_back(sorted_case(words, m, {m, 15, 9, 3, INT_MIN}));
      cases.push_back(sorted_case(words, m, {0, 15, 9, m, 2}));
      cases.push_back(sorted_case(words, m, {INT_MIN, INT_MAX, INT_MIN, INT_MAX, INT_MIN}));
      cases.push_back(masked_case(words, m, {-1, m + 1, INT_MIN, INT_MAX}));
    }
  }
  check_each(in_each_way(cases));
}

TEST_F(GemmGroups, AnIndexedBatchTakesAnyWeightsAndSkipsThoseOutOfRange) {
  std::vector<Case> cases;
  for (const char* words : {kGroupedProblems[0], kGroupedProblems[1], kGroupedProblems[2],
                            "n=300 k=384 b_format=int4_g128 epilogue=acc+bias operands=bias:row"}) {
    for (const int32_t m : {1, 150}) {
      cases.push_back(indexed_case(words, m, {3, -1, 0, 3, 4, INT_MIN, 1}));
      cases.push_back(indexed_case(words, m, {2}));
      cases.push_back(indexed_case(words, m, {-1, INT_MAX}));
    }
  }
  check_each(in_each_way(cases));
}

TEST_F(GemmGroups, ManyGroups) {
  Seeded random(11);
  std::vector<Case> cases;
  for (const int groups : {33, 1100}) {
    std::vector<int32_t> counts(groups);
    std::vector<int32_t> offsets = {0};
    for (int32_t& count : counts) {
      count = random.pick({0, 0, 1, 2, 5, 19});
      offsets.push_back(offsets.back() + count);
    }
    for (const char* words : {"n=40 k=48", "n=136 k=144 dtype=e4m3 scaling=block"}) {
      cases.push_back(sorted_case(words, offsets.back() + 2, offsets));
      cases.push_back(masked_case(words, 19, counts));
    }
  }
  check_each(in_each_way(cases));
}

TEST_F(GemmGroups, ARowHasTheBitsOfTheDenseProblem) {
  std::vector<std::vector<Case>> lists;
  for (const char* words : kGroupedProblems) {
    std::vector<Case>& cases = lists.emplace_back();
    cases.push_back({words, 300});
    for (const int32_t m : {20, 300}) cases.push_back(sorted_case(words, m, {0, m, m, m, m}));
    cases.push_back(masked_case(words, 300, {300, 7, 0, 150}));
    cases.push_back(indexed_case(words, 20, {0}));
  }
  check_alike(lists);
}

TEST_F(GemmGroups, AnyExpectedRowsGiveTheSameBits) {
  const char* words =
      Gpu::get().target.has_fp8() ? "n=300 k=400 dtype=e4m3 scaling=block" : "n=300 k=400";
  const CaseData data(masked_case(words, 300, {300, 7, 0, 150}));
  ASSERT_TRUE(is_right(data));
  const CaseData::Bits expected = data.bits();
  for (const int64_t rows : {1, 40}) {
    const auto call = [&](GemmArgs args) {
      args.expected_rows = rows;
      planned(data)(args);
    };
    const std::string kernel = fmt::format("selected for {} rows", rows);
    EXPECT_TRUE(data.is_right_after(call, kernel));
    EXPECT_TRUE(data.starts_like(expected, kernel));
  }
}

TEST_F(GemmGroups, OneGraphServesAnyRouting) {
  std::vector<Case> cases;
  for (const char* words : kGroupedProblems) {
    for (const char* grouping : {"sorted", "masked"}) {
      for (const int64_t m : {20, 300}) cases.push_back({grouped(words, grouping, 4), m});
    }
  }
  warm_cases(cases);
  Seeded random(12);
  for (const Case& stated : runnable(cases)) {
    CaseData data(stated);
    EXPECT_TRUE(is_right(data));
    const GemmCall call = planned(data);
    const verify::Graph graph([&] { call(data.args()); });
    const bool is_sorted = data.problem().grouping == Grouping::sorted;
    for (int replay = 0; replay < 3; ++replay) {
      std::vector<int32_t> table(is_sorted ? 5 : 4);
      for (int32_t& entry : table) entry = static_cast<int32_t>(random.between(0, stated.m));
      if (is_sorted) std::ranges::sort(table);
      data.route(table);
      EXPECT_TRUE(data.is_right_after([&](const GemmArgs&) { graph.replay(); }, choice_for(data)))
          << "replayed for " << testing::PrintToString(table);
    }
  }
}

TEST_F(GemmGroups, RoutingIsNotReadUntilTheKernelInFrontHasEnded) {
  const std::vector<Case> cases =
      in_each_way({sorted_case(kGroupedProblems[0], 20, {0, 3, 3, 11, 20}),
                   masked_case(kGroupedProblems[0], 300, {300, 7, 0, 150}),
                   indexed_case(kGroupedProblems[0], 1, {2, 0, 3}),
                   sorted_case(kGroupedProblems[1], 300, {0, 3, 3, 170, 300}),
                   masked_case(kGroupedProblems[1], 20, {20, 7, 0, 15})});
  warm_cases(cases);
  for (const Case& stated : runnable(cases)) {
    const CaseData data(stated);
    const GemmArgs args = data.args();
    EXPECT_TRUE(waits_for(args.offsets.rank() > 0 ? args.offsets : args.counts, data));
  }
}

TEST_F(GemmGroups, MemcheckRouting) {
  std::vector<Case> cases;
  for (const char* words : kGroupedProblems) {
    cases.push_back(sorted_case(words, 20, {-7, 3, 3, 19, INT_MAX}, {.fit = Fit::bare}));
    cases.push_back(sorted_case(words, 300, {0, 3, 3, 299, 301}, {.fit = Fit::bare}));
    cases.push_back(masked_case(words, 20, {-1, 7, 0, INT_MAX}, {.fit = Fit::bare}));
    cases.push_back(indexed_case(words, 1, {4, 3, -1}, Fit::bare));
  }
  cases.push_back(sorted_case(kGroupedProblems[0], 300, {0, 3, 3, 299, 301},
                              {.fit = Fit::bare, .a_offset = 1}));
  check_each(cases);
}

}  // namespace
}  // namespace tilejit::gemm
