// Kernels compile cleanly, with no GPU. These tests take a sample of the tiles, unless
// TILEJIT_ALL_TILES is set.

#include <algorithm>
#include <clocale>

#include "codegen/ops/gemm/hopper/specs.hpp"
#include "codegen/ops/gemm/packed/tiles.hpp"
#include "runtime/environment.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/parallel.hpp"
#include "tests/codegen/ops/gemm/variants.hpp"
#include "tests/refusal.hpp"
#include "tests/tiny_kernel.hpp"
#include "tilejit/runtime.hpp"
#include "verify/scratch.hpp"

namespace tilejit::gemm {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Sample {
  Tile tile;
  Variant variant;
  Target target = kDefaultTarget;
};

/// Every `stride`th sample, counting back from the last.
std::vector<Sample> thinned(std::vector<Sample> samples, size_t stride) {
  if (!environment("TILEJIT_ALL_TILES").empty()) return samples;
  std::vector<Sample> kept;
  for (size_t i = (samples.size() - 1) % stride; i < samples.size(); i += stride)
    kept.push_back(samples[i]);
  return kept;
}

void expect_clean(const std::vector<Sample>& samples) {
  ASSERT_FALSE(samples.empty());
  parallel_for(samples.size(), [&](size_t i) {
    const auto& [tile, variant, target] = samples[i];
    const KernelSource source = kernel_of(tile, variant, target)->emit(variant.formula);
    SCOPED_TRACE(source.name + " for " + target.architecture());
    const std::string log = Nvrtc::get().compile(source, target).log;
    EXPECT_THAT(source.text, Not(HasSubstr("#include")));
    EXPECT_THAT(log, HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
    EXPECT_THAT(log, Not(HasSubstr("Performance Loss")));
    EXPECT_THAT(log, Not(HasSubstr("warning")));
    EXPECT_GT(registers_in(log), 0);
    EXPECT_LE(source.max_shared_bytes, target.shared_bytes());
    // With fewer, the consumers would wait for ever for registers that the block never had.
    if (variant.b.is_packed()) {
      const packed::Shape shape(tile, variant, target);
      EXPECT_TRUE(!shape.lends_registers || registers_in(log) == 65536 / shape.threads() / 8 * 8);
    } else if (tile.family != kGeneral &&
               hopper::Footprint(tile, variant, target).warps.lends_registers) {
      EXPECT_EQ(registers_in(log), 168);
    }
  });
}

// The tiles take the variants in turn. Those with the most registers take both epilogues.
TEST(Compile, PlainKernelsNeitherSpillNorSerialise) {
  const std::vector<Gemm> problems = plain_problems();
  std::vector<Sample> samples;
  for (const auto& kernel : catalog({}, kDefaultTarget)) {
    const Tile& tile = kernel->tile();
    const Variant next = variant_of(problems[samples.size() % problems.size()]);
    samples.push_back(
        {tile, tile.family == kGeneral || hopper::suits(tile, next) ? next : Variant{}});
  }
  samples = thinned(samples, 7);
  for (const Tile tile : {Tile{kLargeM, 128, 256, 64}, Tile{kLargeM, 256, 128, 64}}) {
    samples.insert(samples.end(), {{tile, {}}, {tile, variant_of({.out_dtype = DType::f32})}});
  }
  expect_clean(samples);
}

TEST(Compile, TheLargestTilesDoNotSpillWithColumnMajorOperands) {
  std::vector<Sample> samples;
  for (const Gemm& problem : {Gemm{.a_major = Major::column}, {.b_major = Major::column}}) {
    const Variant variant = variant_of(problem);
    for (const auto& kernel : catalog(variant, kDefaultTarget)) {
      const Tile& tile = kernel->tile();
      if (tile.m * tile.n > 128 * 256) samples.push_back({tile, variant});
    }
  }
  expect_clean(thinned(samples, 5));
}

// Of each family and height the widest tile, which has the fewest registers to spare, and some
// others. The sample always has each problem's largest tile.
TEST(Compile, KernelsWithFp8EpiloguesAndGroupsNeitherSpillNorSerialise) {
  std::vector<Sample> samples;
  size_t turn = 0;
  for (const Gemm& problem : featured_problems()) {
    const Variant variant = variant_of(problem);
    const Catalog& kernels = catalog(variant, kDefaultTarget);
    std::vector<Sample> own;
    for (size_t i = 0; i < kernels.size(); ++i) {
      const Tile& tile = kernels[i]->tile();
      const bool is_widest = i + 1 == kernels.size() || kernels[i + 1]->tile().m != tile.m;
      if ((is_widest && tile.m >= 32) || ++turn % 16 == 0) own.push_back({tile, variant});
    }
    std::ranges::stable_sort(own, {}, [](const Sample& sample) {
      return sample.tile.family == kGeneral ? 0 : sample.tile.m * sample.tile.n;
    });
    std::ranges::copy(thinned(own, 6), std::back_inserter(samples));
  }
  expect_clean(samples);
}

TEST(Compile, KernelsForPackedWeightsNeitherSpillNorSerialise) {
  std::vector<Sample> samples;
  for (const Gemm& problem : packed_problems()) {
    const Variant variant = variant_of(problem);
    for (const auto& kernel : catalog(variant, kDefaultTarget))
      samples.push_back({kernel->tile(), variant});
  }
  expect_clean(thinned(samples, 29));
}

/// Each problem goes to the next of the architectures, or to all with TILEJIT_ALL_TILES.
std::vector<Sample> samples_for_other_gpus(const std::vector<Gemm>& problems) {
  const std::array names = {"sm_89", "sm_120", "sm_100", "sm_80", "sm_86"};
  const size_t stride = environment("TILEJIT_ALL_TILES").empty() ? names.size() : 1;
  std::vector<Sample> samples;
  for (size_t i = 0; i < problems.size(); ++i) {
    const Variant variant = variant_of(problems[i]);
    for (size_t j = i % stride; j < names.size(); j += stride) {
      const Target target = parse_target(names.at(j));
      if (variant.a.is_scaled() && !target.has_fp8()) continue;
      const Catalog& kernels = catalog(variant, target);
      EXPECT_TRUE(std::ranges::any_of(
          kernels, [](const auto& kernel) { return kernel->is_meant_for({.m = 4096}); }));
      for (const auto& kernel : kernels) samples.push_back({kernel->tile(), variant, target});
    }
  }
  return samples;
}

TEST(Compile, PlainKernelsDoNotSpillOnOtherGpus) {
  expect_clean(thinned(samples_for_other_gpus(plain_problems()), 37));
}

TEST(Compile, KernelsWithFp8EpiloguesAndGroupsDoNotSpillOnOtherGpus) {
  expect_clean(thinned(samples_for_other_gpus(featured_problems()), 11));
}

TEST(Compile, KernelsForPackedWeightsDoNotSpillOnOtherGpus) {
  expect_clean(thinned(samples_for_other_gpus(packed_problems()), 41));
}

// scripts/test-nvrtcs runs these with other versions of NVRTC.
TEST(AnyNvrtc, EachKindOfMainLoopAndEpilogueCompilesCleanly) {
  const Variant in_blocks = variant_of({.dtype = DType::e4m3, .scaling = Scaling::block});
  expect_clean(
      {{{kSmallM, 16, 32, 256}, {}},
       {{kMidM, 112, 128, 64}, {}},
       {{kLargeM, 128, 256, 64}, {}},
       {{kLargeM, 64, 64, 128},
        variant_of({.epilogue = "silu(gate) * up", .grouping = Grouping::sorted, .groups = 2})},
       {{kLargeM, 128, 128, 128}, in_blocks},
       {{"mma_x4", 16, 32, 512}, variant_of(packed_problems().front())},
       {{"wgmma_x1", 128, 128, 128}, variant_of(packed_problems().front())},
       {{kGeneral, 64, 64, 64}, {}, parse_target("a100")}});
}

TEST(AnyNvrtc, LeavesTheHostsLocaleAlone) {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  ASSERT_NE(std::setlocale(LC_CTYPE, "C.UTF-8"), nullptr);
  const std::string before = std::setlocale(LC_ALL, nullptr);
  parallel_for(4, [](size_t i) { Nvrtc::get().compile(tiny_kernel(int(i)), kDefaultTarget); });
  EXPECT_EQ(std::setlocale(LC_ALL, nullptr), before);
  EXPECT_NE(std::setlocale(LC_ALL, "C"), nullptr);
  // NOLINTEND(concurrency-mt-unsafe)
}

TEST(AnyNvrtc, ATargetThatItCannotBuildForIsUnsupported) {
  const verify::ScratchFolder cache;
  const auto why_not = [&](const char* target) {
    return Runtime({.cache_dir = cache.path(), .target = target})
        .why_unsupported(Problem(Copy{}))
        .value_or("");
  };
  EXPECT_EQ(why_not("a100"), "");
  EXPECT_THAT(why_not("sm_999"), HasSubstr("cannot compile for sm_999; it knows sm_"));
  const int version = Nvrtc::get().version();
  EXPECT_EQ(why_not("b200").ends_with("needs NVRTC 12.8 or newer"), version < 12080);
  EXPECT_EQ(why_not("gb10").ends_with("needs NVRTC 12.9 or newer"), version < 12090);
}

TEST(Compile, AnErrorCarriesTheLog) {
  EXPECT_THAT([] { Nvrtc::get().compile({"broken", "\nint x = y;"}, kDefaultTarget); },
              fails_with(ErrorCode::compile_failed, "broken", "(2)", "\"y\" is undefined"));
}

}  // namespace
}  // namespace tilejit::gemm
