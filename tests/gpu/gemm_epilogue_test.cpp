// Epilogues, their operands, and gating.

#include <bit>
#include <cmath>

#include "tests/gpu/gemm_test.hpp"

namespace tilejit::gemm {
namespace {

using GemmGatedTiles = GemmCasesTest;
using GemmEpilogueTiles = GemmCasesTest;
using GemmEpilogue = GemmCasesTest;

/// The problem with an operand of each kind, of which `r` may be the output.
std::string with_every_kind(const std::string& words) {
  return words +
         " epilogue=gelu(acc*alpha+bias)*weight+r*beta"
         " operands=alpha:scalar,bias:row,weight:column:f32,r:matrix,beta:scalar:f16";
}

TEST_F(GemmGatedTiles, EachInBf16) {
  check_tiles(Tiles::all, {{"n=603 k=1099 epilogue=silu(gate)*up", 301}});
}

TEST_F(GemmGatedTiles, EachFromFp8ToFp8) {
  check_tiles(
      Tiles::all,
      {{"n=603 k=1099 dtype=e4m3 scaling=block out_dtype=e4m3 epilogue=silu(gate)*up", 301}});
}

TEST_F(GemmEpilogueTiles, SomeWithEveryKindOfOperand) {
  check_tiles(Tiles::one_of_each_height,
              {{with_every_kind("n=603 k=400"), 301, {.batch = 2, .fit = Fit::padded}},
               {with_every_kind("n=603 k=400 dtype=e4m3 scaling=row"), 301, {.fit = Fit::awkward}},
               {"n=603 k=400 dtype=e4m3 scaling=block epilogue=gelu_tanh(gate+bias)*up+r "
                "operands=bias:row,r:matrix",
                301},
               {"n=603 k=400 dtype=f16 a_major=column b_major=column epilogue=relu(gate)*up",
                301,
                {.fit = Fit::padded, .gating = Gating::separate}}});
}

// An element that two tiles both wrote, as at an edge or in a pair's spare tile, would be added
// twice. 301 and 603 give odd counts of the tiles of 64 and 128.
TEST_F(GemmEpilogueTiles, SomeInPlace) {
  const verify::Arrangement padded_out = {.fit = Fit::padded, .is_in_place = true};
  check_tiles(
      Tiles::one_of_each_height,
      {{"n=603 k=200 epilogue=acc+r operands=r:matrix", 301, padded_out},
       {"n=600 k=200 epilogue=acc+r operands=r:matrix", 296, padded_out},
       {"n=603 k=200 dtype=e4m3 scaling=block out_dtype=f32 epilogue=acc+r operands=r:matrix",
        301,
        {.batch = 2, .fit = Fit::awkward, .is_in_place = true}}});
}

/// Each function, with X in each of its arguments.
std::vector<Case> function_cases() {
  std::vector<Case> cases;
  for (std::string text : {"-X/3-1", "1/X", "min(X,0.5)", "min(0.5,X)", "max(X,0.5)", "max(0.5,X)",
                           "clamp(X,-1,2)", "clamp(0.5,X,1000)", "clamp(0.5,-1000,X)", "relu(X)",
                           "silu(X)", "sigmoid(X)", "tanh(X)", "gelu(X)", "gelu_tanh(X)"}) {
    // It runs from 1e-12 to 100 or so. With K = 0, the bound is little more than the function's.
    text.replace(text.find('X'), 1, "(acc+x*x*x*3)");
    for (const int k : {0, 72}) {
      cases.push_back(
          {fmt::format("n=200 k={} out_dtype=f32 epilogue={} operands=x:matrix", k, text), 16});
    }
  }
  return cases;
}

TEST_F(GemmEpilogue, EachFunctionIsAccurateAndPassesNanOn) {
  const std::vector<Case> cases = function_cases();
  warm_cases(cases);
  for (const Case& stated : cases) {
    const CaseData data(stated);
    EXPECT_TRUE(is_right(data));
    CaseData::Bits expected = data.bits();
    const float nan = NAN;
    Buffer::copy(std::get<Tensor>(data.args().operands.front().value).data(), &nan, sizeof(nan));
    planned(data)(data.args());
    expected[0][0] = data.bits()[0][0];
    EXPECT_THAT(std::bit_cast<float>(expected[0][0]), testing::IsNan()) << stated.words;
    EXPECT_TRUE(data.starts_like(expected, choice_for(data)));
  }
}

TEST_F(GemmEpilogue, TheCheckTellsTheTwoGelusApart) {
  const CaseData data({"n=200 k=72 out_dtype=f32 epilogue=gelu(acc)", 16});
  EXPECT_TRUE(is_right(data));
  const Plan<GemmArgs> other =
      runtime_.plan(gemm_of("n=200 k=72 out_dtype=f32 epilogue=gelu_tanh(acc)"));
  EXPECT_NE(data.check([&](const GemmArgs& args) { other.run(args, stream()); }), std::nullopt);
}

TEST_F(GemmEpilogue, AnEmptySumGivesTheEpilogueOfZero) {
  std::vector<Case> cases;
  for (const int64_t m : {7, 131}) {
    for (const char* words :
         {"n=300 k=0", "n=300 k=0 dtype=e4m3", "n=300 k=0 dtype=e4m3 scaling=block",
          "n=300 k=0 dtype=e4m3 scaling=row out_dtype=e4m3"}) {
      cases.push_back({with_every_kind(words), m});
    }
    cases.push_back({"n=300 k=0 epilogue=sigmoid(gate)+up", m});
  }
  check_each(cases);
}

// A misaligned `a` takes the general path.
TEST_F(GemmEpilogue, ARowHasTheSameBitsWhateverMAndTheAlignment) {
  std::vector<std::vector<Case>> lists;
  for (const std::string& words :
       {with_every_kind("n=300 k=400"), with_every_kind("n=300 k=400 dtype=f16 out_dtype=f32")}) {
    std::vector<Case>& cases = lists.emplace_back();
    for (const int64_t m : {700, 131, 7}) {
      for (const Fit fit : {Fit::packed, Fit::padded, Fit::awkward}) {
        for (const int64_t offset : {0, 1})
          cases.push_back({words, m, {.fit = fit, .a_offset = offset}});
      }
    }
  }
  check_alike(lists);
}

TEST_F(GemmEpilogue, StridedBatchesAndInPlaceOnBothPaths) {
  std::vector<Case> cases;
  for (const int64_t m : {7, 131}) {
    for (const int64_t offset : {0, 1}) {
      for (const bool is_in_place : {false, true}) {
        cases.push_back(
            {with_every_kind("n=300 k=400"),
             m,
             {.batch = 5, .fit = Fit::padded, .a_offset = offset, .is_in_place = is_in_place}});
      }
    }
  }
  check_each(cases);
}

TEST_F(GemmEpilogue, GateAndUpMayLieInAnyWay) {
  std::vector<std::vector<Case>> lists(2);
  for (const int64_t m : {131, 7}) {
    for (const Gating gating : {Gating::concatenated, Gating::separate, Gating::interleaved}) {
      for (const int64_t offset : {0, 1}) {
        lists[0].push_back(
            {"n=300 k=400 epilogue=silu(gate)*up", m, {.a_offset = offset, .gating = gating}});
      }
      lists[1].push_back(
          {"n=300 k=400 dtype=e4m3 scaling=row epilogue=silu(gate)*up", m, {.gating = gating}});
    }
  }
  check_alike(lists);
}

TEST_F(GemmEpilogue, OperandsAreNotReadUntilTheKernelInFrontHasEnded) {
  for (const int64_t m : {7, 131}) {
    const CaseData data({with_every_kind("n=300 k=400"), m, {}, {}, {.constant_weights = true}});
    for (const Operand& operand : data.args().operands) {
      if (operand.name == "alpha" || operand.name == "beta") continue;
      EXPECT_TRUE(waits_for(std::get<Tensor>(operand.value), data)) << operand.name;
    }
    const CaseData gated({"n=300 k=400 epilogue=silu(gate)*up", m, {}});
    EXPECT_TRUE(waits_for(gated.args().b_up, gated)) << "b_up";
  }
}

TEST_F(GemmEpilogue, MemcheckOperands) {
  std::vector<Case> cases;
  for (const int64_t m : {7, 131}) {
    for (const int64_t offset : {0, 1}) {
      const verify::Arrangement bare = {
          .fit = Fit::bare, .a_offset = offset, .gating = Gating::separate};
      cases.push_back({with_every_kind("n=299 k=400"), m, bare});
      cases.push_back({"n=299 k=400 epilogue=silu(gate)*up", m, bare});
    }
  }
  check_each(cases);
}

}  // namespace
}  // namespace tilejit::gemm
