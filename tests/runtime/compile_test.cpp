// Kernels compile cleanly, with no GPU.

#include <algorithm>

#include "codegen/gemm/catalog.hpp"
#include "codegen/gemm/emit.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/parallel.hpp"
#include "tests/codegen/gemm/variants.hpp"
#include "tests/refusal.hpp"

namespace tilejit::gemm {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Sample {
  Tile tile;
  Variant variant;
  Target target = kDefaultTarget;
};

void expect_clean(const std::vector<Sample>& samples) {
  parallel_for(samples.size(), [&](size_t i) {
    const KernelSource source = emit(samples[i].tile, samples[i].variant);
    SCOPED_TRACE(source.name + " for " + samples[i].target.architecture());
    const std::string log = Nvrtc::get().compile(source, samples[i].target).log;
    EXPECT_THAT(source.text, Not(HasSubstr("#include")));
    EXPECT_THAT(log, HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
    EXPECT_THAT(log, Not(HasSubstr("Performance Loss")));
    EXPECT_THAT(log, Not(HasSubstr("warning")));
    EXPECT_GT(registers_in(log), 0);
    // With fewer, the consumers would wait for ever for registers that the block never had.
    if (footprint_of(samples[i].tile, samples[i].variant).lends_registers) {
      EXPECT_EQ(registers_in(log), 168);
    }
  });
}

// Every tile once, with the variants in turn, and those with the most registers in both epilogues.
TEST(Compile, HopperKernelsNeitherSpillNorSerialise) {
  const std::vector<Variant> variants = every_variant();
  std::vector<Sample> samples;
  for (const Footprint& kernel : catalog({})) {
    const Variant& next = variants[samples.size() % variants.size()];
    samples.push_back({kernel.tile, suits(kernel.tile, next) ? next : Variant{}});
  }
  for (const Tile tile :
       {Tile{Family::large_m, 128, 256, 64}, Tile{Family::large_m, 256, 128, 64}}) {
    samples.insert(samples.end(), {{tile, {}}, {tile, {.out_dtype = DType::f32}}});
  }
  expect_clean(samples);
}

TEST(Compile, TheLargestTilesDoNotSpillWithColumnMajorOperands) {
  std::vector<Sample> samples;
  for (const Variant& variant : {Variant{.a_major = Major::column}, {.b_major = Major::column}}) {
    for (const Footprint& kernel : catalog(variant)) {
      if (kernel.tile.m * kernel.tile.n > 128 * 256) samples.push_back({kernel.tile, variant});
    }
  }
  ASSERT_FALSE(samples.empty());
  expect_clean(samples);
}

// Of each family and height the widest tile, which has the fewest registers to spare, and one
// other.
TEST(Compile, KernelsWithFp8EpiloguesAndGroupsNeitherSpillNorSerialise) {
  std::vector<Sample> samples;
  size_t turn = 0;
  for (const Gemm& problem : featured_problems()) {
    const Variant variant = variant_of(problem);
    const std::vector<Footprint>& kernels = catalog(variant);
    for (size_t i = 0; i < kernels.size(); ++i) {
      const Tile& tile = kernels[i].tile;
      const bool is_widest = i + 1 == kernels.size() || kernels[i + 1].tile.m != tile.m;
      if ((is_widest && tile.m >= 32) || ++turn % 16 == 0) samples.push_back({tile, variant});
    }
  }
  expect_clean(samples);
}

TEST(Compile, TheGeneralPathCompilesForOtherGpus) {
  const std::vector<Variant> variants = every_variant();
  std::vector<Sample> samples;
  for (const char* name : {"sm_80", "sm_89", "sm_100", "sm_120"}) {
    for (const Footprint& kernel : catalog({})) {
      if (kernel.tile.family != Family::general) continue;
      samples.push_back(
          {kernel.tile, variants[5 * samples.size() % variants.size()], parse_target(name)});
    }
  }
  ASSERT_EQ(samples.size(), 12);
  expect_clean(samples);
}

TEST(Compile, AnErrorCarriesTheLog) {
  EXPECT_THAT([] { Nvrtc::get().compile({"broken", "\nint x = y;"}, kDefaultTarget); },
              fails_with(ErrorCode::compile_failed, "broken", "(2)", "\"y\" is undefined"));
}

}  // namespace
}  // namespace tilejit::gemm
