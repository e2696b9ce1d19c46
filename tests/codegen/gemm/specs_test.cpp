// What can be proved of every kernel in the catalog with no GPU.

#include "codegen/gemm/specs.hpp"

#include <gmock/gmock.h>

#include "codegen/gemm/catalog.hpp"
#include "tests/codegen/gemm/variants.hpp"

namespace tilejit::gemm {
namespace {

/// The two 16-bit types have the same specs, so one of them stands for both.
template <class Check>
void for_each_kernel(Major a_major, Major b_major, Check check) {
  const Variant variant = {.a_major = a_major, .b_major = b_major};
  for (const Footprint& kernel : catalog(variant)) {
    SCOPED_TRACE(name_of(kernel.tile));
    check(kernel, make_specs(kernel.tile, variant));
  }
}

/// The worst conflict of the first warp over all of its 16-byte accesses.
int worst_conflict(const SharedTile& tile, const IndexMap& addresses, int slot_step = 1) {
  int worst = 0;
  for (int slot = 0; slot < addresses.row.mode(1).size(); slot += slot_step) {
    std::vector<int> offsets(32);
    for (int lane = 0; lane < 32; ++lane) offsets[lane] = tile.byte_offset(addresses(lane, slot));
    worst = std::max(worst, bank_conflicts(offsets, 16));
  }
  return worst;
}

TEST(GemmSpecs, TheAccumulatorHoldsEachElementOfTheTileOnce) {
  for_each_kernel(Major::row, Major::row, [](const Footprint& kernel, const Specs& specs) {
    const MatrixCoord held(specs.accumulator.extents());
    EXPECT_EQ(held.row(), kernel.tile.m);
    EXPECT_GE(held.column(), kernel.tile.n);
    const Layout offsets = specs.accumulator.layout({held.column(), 1});
    std::vector<int> holders(held.product());
    for (int64_t i = offsets.size() - 1; i >= 0; --i) ++holders.at(offsets(i));
    EXPECT_THAT(holders, testing::Each(1));
  });
}

TEST(GemmSpecs, EveryKernelFitsWithRoomToPipeline) {
  std::vector<Variant> variants = every_variant();
  for (const Gemm& problem : featured_problems()) variants.push_back(variant_of(problem));
  for (const Variant& variant : variants) {
    ASSERT_LT(catalog(variant).size(), 256);  // The selector keeps indices in a byte.
    for (const Footprint& kernel : catalog(variant)) {
      const bool is_general = kernel.tile.family == Family::general;
      EXPECT_LE(kernel.shared_bytes(kernel.max_stages),
                is_general ? kPortableSharedBytes : kHopperSharedBytes);
      EXPECT_GE(kernel.max_stages, kernel.tile.m * kernel.tile.n > 128 * 256 ? 3 : 4)
          << name_of(kernel.tile);
      EXPECT_LE(16 * kernel.max_stages, kBarrierBytes);
      // Swizzles work on addresses, so each tile must start where the pattern does.
      EXPECT_EQ(kernel.stages_offset % 1024, 0);
      EXPECT_EQ(kernel.tile.m * kernel.tile.k * kernel.element_bytes % 1024, 0);
      EXPECT_EQ(kernel.stage_bytes % 1024, 0);
    }
  }
}

TEST(GemmSpecs, AShortSlabReadsNoFurtherThanTheTail) {
  for (const auto& [major, expected] :
       {std::pair{Major::row, 16 * 128}, {Major::column, 16 * 512}}) {
    const Tile tile = {Family::small_m, 16, 48, 256};
    EXPECT_EQ(footprint_of(tile, {.b_major = major}).tail_bytes, expected);
  }
}

TEST(GemmSpecs, SharedMemoryAccessesHaveNoBankConflicts) {
  for (const Major major : {Major::row, Major::column}) {
    for_each_kernel(major, major, [&](const Footprint& kernel, const Specs& specs) {
      if (specs.chunk) {
        EXPECT_EQ(worst_conflict(specs.chunk->tile, specs.chunk->addresses()), 1);
      }
      if (kernel.tile.family != Family::general) return;
      EXPECT_EQ(worst_conflict(specs.a, matrix_addresses(mma_a(specs.mma), major)), 1);
      EXPECT_EQ(worst_conflict(specs.b, matrix_addresses(mma_b(specs.mma), major)), 1);
      for (const SharedTile& tile : {specs.a, specs.b}) {
        const Distribution copy = copy_distribution(tile, kernel.threads);
        EXPECT_EQ(copy.threads() * copy.slots(), tile.extents().product());
        EXPECT_EQ(worst_conflict(tile, index_map(copy), 8), 1);
      }
    });
  }
}

}  // namespace
}  // namespace tilejit::gemm
