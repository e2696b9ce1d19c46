// What can be proved of every kernel in the catalog with no GPU, whichever pipeline it is of.

#include <set>

#include <gmock/gmock.h>

#include "codegen/ops/gemm/hopper/specs.hpp"
#include "tests/codegen/ops/gemm/variants.hpp"

namespace tilejit::gemm {
namespace {

/// Visits the kernels of each format, order, epilogue and grouping. f16 is left out of the plain
/// problems, since its specs are those of bf16.
template <class Check>
void for_each_kernel(Check check, const Target& target) {
  std::vector<Gemm> problems = featured_problems();
  std::ranges::copy_if(plain_problems(), std::back_inserter(problems),
                       [](const Gemm& problem) { return problem.dtype == DType::bf16; });
  std::ranges::copy(packed_problems(), std::back_inserter(problems));
  for (const Gemm& problem : problems) {
    const Variant variant = variant_of(problem);
    if (gpu_needed_for(variant, target)) continue;
    ASSERT_LT(catalog(variant, target).size(), 256);  // The selector keeps indices in a byte.
    for (const auto& kernel : catalog(variant, target)) {
      SCOPED_TRACE(to_text(entry_of(problem)) + " " + name_of(kernel->tile()));
      check(kernel->tile(), kernel->specs());
    }
  }
}

template <class Check>
void for_each_kernel(Check check) {
  for (const char* card : {"h100", "l40s"}) for_each_kernel(check, parse_target(card));
}

/// The worst conflict that the first warp has, when its lanes access `bytes` at `offset_of(lane,
/// slot)`.
template <class OffsetOf>
int worst_conflict(int64_t slots, int slot_step, int bytes, OffsetOf offset_of) {
  int worst = 0;
  for (int slot = 0; slot < slots; slot += slot_step) {
    std::array<int, 32> offsets{};
    for (int lane = 0; lane < 32; ++lane) offsets.at(lane) = offset_of(lane, slot);
    worst = std::max(worst, bank_conflicts(offsets, bytes));
  }
  return worst;
}

/// Whether the map gives each element of a tile of these extents to exactly one slot.
bool covers_once(const IndexMap& map, MatrixCoord extents) {
  std::vector<MatrixCoord> of_slots(map.row.mode(1).size());
  for (int slot = 0; slot < std::ssize(of_slots); ++slot) of_slots[slot] = map(0, slot);
  std::vector<int> holders(extents.product());
  for (int thread = 0; thread < map.row.mode(0).size(); ++thread) {
    const MatrixCoord first = map(thread, 0);
    for (const MatrixCoord& slot : of_slots)
      ++holders.at((first.row() + slot.row()) * extents.column() + first.column() + slot.column());
  }
  return std::ranges::count(holders, 1) == std::ssize(holders);
}

TEST(GemmSpecs, TheAccumulatorHoldsEachElementOfTheTileOnce) {
  std::set<std::string> proved;
  for_each_kernel([&](const Tile& tile, const Specs& specs) {
    const MatrixCoord held(specs.accumulator.extents());
    EXPECT_EQ(held.row(), tile.m);
    EXPECT_GE(held.column(), tile.n);
    const IndexMap map = index_map(specs.accumulator);
    if (proved.insert(to_string(map.row) + to_string(map.column)).second) {
      EXPECT_TRUE(covers_once(map, held));
    }
  });
}

TEST(GemmSpecs, CopiesAndQuantisedChunksCoverTheirTilesOnce) {
  std::set<std::string> proved;
  for_each_kernel([&](const Tile& /*tile*/, const Specs& specs) {
    for (const auto& [name, tile, addresses, bytes, slot_step] : specs.accesses) {
      // The others are ldmatrix and stmatrix, whose addresses are those of whole lines.
      if (slot_step == 1 || !proved.insert(to_string(tile) + to_string(addresses.row)).second)
        continue;
      IndexMap own = addresses;
      if (name == "quantised chunk") {
        const auto of_warp = [](const Layout& layout) {
          return Layout::of_modes({composition(layout.mode(0), Layout(32, 1)), layout.mode(1)});
        };
        own = {of_warp(addresses.row), of_warp(addresses.column)};
      }
      EXPECT_TRUE(covers_once(own, tile.extents())) << name;
    }
  });
  EXPECT_GT(proved.size(), 5);
}

TEST(GemmSpecs, SharedMemoryFitsWithNoOverlapAndRoomToPipeline) {
  for (const Target& target : {kDefaultTarget, parse_target("a100"), parse_target("l40s")}) {
    const auto check = [&](const Tile& tile, const Specs& specs) {
      int end = 0;
      for (const auto& [name, offset, bytes, alignment] : specs.regions) {
        EXPECT_GE(offset, end) << name;
        EXPECT_EQ(offset % alignment, 0) << name;
        end = offset + bytes;
      }
      EXPECT_LE(end, target.shared_bytes());
      if (tile.family == kGeneral) {
        EXPECT_GE(specs.most_stages, tile.n == 128 ? 2 : 3);
      } else {
        EXPECT_GE(specs.most_stages, specs.stage.is_packed || tile.m * tile.n > 128 * 256 ? 3 : 4);
      }
      // Swizzles work on addresses, so each tile must start where the pattern does.
      EXPECT_EQ(specs.stage.b_offset() % 1024, 0);
      EXPECT_EQ(specs.stage.tile_bytes() % 1024, 0);
      EXPECT_EQ(specs.stage.b_pitch() % (specs.stage.is_packed ? 128 : 1024), 0);
    };
    for_each_kernel(check, target);
  }
}

TEST(GemmSpecs, AShortSlabReadsNoFurtherThanTheTail) {
  for (const auto& [major, expected] :
       {std::pair{Major::row, 16 * 128}, {Major::column, 16 * 512}}) {
    const hopper::Footprint kernel({kSmallM, 16, 48, 256}, variant_of({.b_major = major}),
                                   kDefaultTarget);
    EXPECT_EQ(kernel.shared.tail_bytes, expected);
  }
}

TEST(GemmSpecs, SharedMemoryAccessesHaveNoBankConflicts) {
  std::set<std::string_view> kinds;
  for_each_kernel([&](const Tile& /*tile*/, const Specs& specs) {
    for (const SharedAccess& access : specs.accesses) {
      kinds.insert(access.name);
      const auto offset_of = [&](int lane, int slot) {
        return access.tile.byte_offset(access.addresses(lane, slot));
      };
      EXPECT_EQ(worst_conflict(access.addresses.row.mode(1).size(), access.slot_step, access.bytes,
                               offset_of),
                1)
          << access.name;
    }
  });
  EXPECT_THAT(kinds, testing::IsSupersetOf({"CopyA", "LinesB", "stmatrix", "quantised chunk"}));
}

TEST(GemmSpecs, BlockScalesCoverTheTileAndAreReadWithNoBankConflicts) {
  int kernels = 0;
  for_each_kernel([&](const Tile& tile, const Specs& specs) {
    const auto& of_a = specs.stage.a_scales;
    const auto& of_b = specs.stage.b_scales;
    if (!of_a || !of_b) return;
    ++kernels;
    EXPECT_EQ(of_a->runs * of_a->run, tile.m);
    EXPECT_EQ(of_b->runs * of_b->run, tile.n);
    EXPECT_EQ(128 % of_b->run, 0);
    EXPECT_EQ(of_b->blocks * 128, tile.k);
    const IndexMap sums = index_map(specs.accumulator);
    const int64_t slots = specs.accumulator.slots();
    EXPECT_EQ(worst_conflict(slots, 1, 4,
                             [&](int lane, int slot) { return 4 * int(sums(lane, slot).row()); }),
              1);
    EXPECT_EQ(worst_conflict(slots, 1, 4,
                             [&](int lane, int slot) {
                               return 4 * int(sums(lane, slot).column() / of_b->run);
                             }),
              1);
  });
  EXPECT_GT(kernels, 100);
}

}  // namespace
}  // namespace tilejit::gemm
