// GEMMs with packed weights. The reference multiplies by what `unpack` gives, which pack_test.cpp
// checks in turn.

#include <random>

#include "runtime/dispatcher.hpp"
#include "tests/gpu/gemm_test.hpp"

namespace tilejit::gemm {
namespace {

using PackedGemm = GemmCasesTest;

TEST_F(PackedGemm, EveryTileAddsFourPartsToTheSameBits) {
  check_tiles(Tiles::all,
              {{"b_format=int4_g128 n=603 k=2944", 301, {.batch = 2, .fit = Fit::padded}}});
}

TEST_F(PackedGemm, EveryTileSumsOnePartToTheSameBits) {
  check_tiles(Tiles::all, {{"b_format=int4_channel_zp dtype=f16 n=603 k=333", 301}});
}

TEST_F(PackedGemm, TilesTakeEpiloguesAndGroups) {
  check_tiles(
      Tiles::one_of_each_height,
      {{"b_format=mxfp4 n=360 k=2880 epilogue=silu(gate+bias)*up operands=bias:row grouping=sorted "
        "groups=5",
        301,
        {},
        {0, 3, 3, 150, 170, 290}},
       {"b_format=nvfp4 n=200 k=784 dtype=f16 grouping=masked groups=3", 150, {}, {150, 0, 37}},
       {"b_format=int8_g32_zp n=203 k=1024 epilogue=acc+r operands=r:matrix",
        150,
        {.is_in_place = true}},
       {"b_format=e4m3_block n=300 k=1000 out_dtype=f32", 150, {.fit = Fit::awkward}}});
}

// They are laid out for an L40S, whose shared memory every GPU has, and compiled for the GPU
// present.
TEST_F(PackedGemm, MemcheckKernelsForOtherGpusGiveTheSameBits) {
  const verify::Arrangement bare = {.fit = Fit::bare};
  for (const Case& stated :
       {Case{"b_format=int4_channel_zp n=203 k=1496", 70, {.batch = 2, .fit = Fit::bare}},
        {"b_format=e4m3_channel n=203 k=333", 70},
        {"b_format=nvfp4 n=75 k=1136 epilogue=silu(gate)*up grouping=sorted groups=3",
         70,
         bare,
         {0, 3, 3, 68}}}) {
    const CaseData data(stated);
    ASSERT_TRUE(is_right(data));
    const CaseData::Bits bits = data.bits();
    const Catalog& kernels = catalog(variant_of(data.problem()), parse_target("l40s"));
    for (size_t i = 0; i < kernels.size(); i += 7) {
      const auto& kernel = kernels[i];
      const auto call = [&](const GemmArgs& args) {
        Dispatcher(engine_, make_pinned_op(data.problem(), kernel, {}))
            .run(operands_of(args), stream(), {.sm_budget = 3});
      };
      EXPECT_TRUE(data.is_right_after(call, name_of(kernel->tile())));
      EXPECT_TRUE(data.starts_like(bits, name_of(kernel->tile())));
    }
  }
}

TEST_F(PackedGemm, EachFormatGivesARowTheSameBitsInEveryBatch) {
  std::mt19937 random(1);
  std::vector<std::vector<Case>> lists;
  for (const Format& format : packed_formats()) {
    for (const char* dtype : {"bf16", "f16"}) {
      const int step =
          format.block.rows == 1 && format.has_block_scales() ? format.block.columns : 1;
      const std::string words =
          fmt::format("b_format={} dtype={} n={} k={}", format.name, dtype, 1 + random() % 700,
                      round_up(int(1 + random() % 2500), step));
      lists.push_back({{words, 200 + int(random() % 200)}, {words, 1 + int(random() % 16)}});
    }
  }
  check_alike(lists);
}

TEST_F(PackedGemm, ARealLayersRowsHaveTheSameBitsAtEveryM) {
  std::vector<std::vector<Case>> lists;
  for (const char* words : {"b_format=int4_g128 n=4096 k=4096",
                            "b_format=int4_g128 n=14336 k=1024 epilogue=silu(gate)*up"}) {
    std::vector<Case>& cases = lists.emplace_back();
    for (const int m : {1100, 1, 16, 24, 64, 128})
      cases.push_back({words, m, {}, {}, {.constant_weights = true}});
  }
  check_alike(lists);
}

TEST_F(PackedGemm, MemcheckOddSizesAndOutputs) {
  const verify::Arrangement bare = {.fit = Fit::bare};
  check_each({{"b_format=int4_g32 n=1 k=32", 1, bare},
              {"b_format=int8_channel n=17 k=1027", 5, bare},
              {"b_format=nvfp4 n=70 k=1136 epilogue=silu(gate)*up", 70, bare},
              {"b_format=int4_g64 n=40 k=0", 3, bare},
              {"b_format=int4_g128 n=256 k=256 out_dtype=e4m3", 140, bare}});
}

TEST_F(PackedGemm, WaitsForItsActivationsAndWeights) {
  const CaseData data({"b_format=int4_g128 n=512 k=1024", 16, {.fit = Fit::packed}});
  EXPECT_TRUE(waits_for(data.args().a, data));
  EXPECT_TRUE(waits_for(data.args().b, data));
}

}  // namespace
}  // namespace tilejit::gemm
