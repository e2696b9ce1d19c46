#include "codegen/layout/access.hpp"
#include "codegen/layout/tile_engines.hpp"
#include "tests/refusal.hpp"

namespace tilejit {
namespace {

TEST(SharedTile, RowMajorIsStripsOf128Bytes) {
  const auto tile = SharedTile::swizzled(DType::bf16, {48, 128}, Major::row);
  EXPECT_EQ(to_string(tile.layout()), "(48,(64,2)):(64,(1,3072))");
  const TmaBox box = tma_box(tile);
  EXPECT_EQ(std::tuple(box.major, box.width, box.lines, box.swizzle),
            std::tuple(Major::row, 64, 48, 128));
  EXPECT_EQ(wgmma_descriptor(tile).bits(), uint64_t{64} << 32 | uint64_t{1} << 62);
}

TEST(SharedTile, ColumnMajorTakesTheWidestSwizzleThatDividesItsRows) {
  const auto tile = SharedTile::swizzled(DType::f16, {96, 64}, Major::column);
  const TmaBox box = tma_box(tile);
  EXPECT_EQ(std::tuple(box.major, box.width, box.lines, box.swizzle),
            std::tuple(Major::column, 32, 64, 64));
  EXPECT_EQ(wgmma_descriptor(tile).bits(), 256U << 16 | uint64_t{32} << 32 | uint64_t{2} << 62);
  EXPECT_EQ(
      wgmma_descriptor(SharedTile::swizzled(DType::f16, {16, 64}, Major::column)).bits() >> 62, 3);
}

TEST(SharedTile, TmaRefusesPaddedLines) {
  const SharedTile padded = {DType::bf16, {Layout({8, 64}, {72, 1})}};
  EXPECT_THAT([&] { tma_box(padded); }, is_refused("packed lines"));
}

TEST(SharedTile, CountsBankConflicts) {
  const auto conflicts = [](int stride, int width) {
    std::vector<int> offsets(32);
    for (int lane = 0; lane < 32; ++lane) offsets[lane] = lane * stride;
    return bank_conflicts(offsets, width);
  };
  EXPECT_EQ(conflicts(4, 4), 1);
  EXPECT_EQ(conflicts(0, 4), 1);  // A broadcast.
  EXPECT_EQ(conflicts(2, 2), 1);
  EXPECT_EQ(conflicts(8, 4), 2);
  EXPECT_EQ(conflicts(128, 4), 32);
  EXPECT_EQ(conflicts(16, 16), 1);
  EXPECT_EQ(conflicts(128, 16), 8);
  EXPECT_EQ(conflicts(144, 16), 1);
}

TEST(SharedTile, RunsStopAtPaddingAndAtTheSwizzle) {
  const auto runs = [](const char* text) {
    return to_string(runs_of(SharedTile(DType::bf16, parse_swizzled_layout(text))));
  };
  EXPECT_EQ(runs("(8,64):(64,1)"), "(1,16)");
  EXPECT_EQ(runs("(8,64):(66,1)"), "(1,2)");
  EXPECT_EQ(runs("(12,8):(1,12)"), "(4,1)");
  EXPECT_EQ(runs("Sw<3,3,3> o (8,64):(64,1)"), "(1,8)");
  EXPECT_EQ(runs("(8,8):(16,2)"), "(1,1)");
}

TEST(SharedTile, MatrixAddressesAreThoseOfPtx) {
  const IndexMap plain = matrix_addresses(mma_a(), Major::row);
  const IndexMap trans = matrix_addresses(mma_a(), Major::column);
  for (int lane = 0; lane < 32; ++lane) {
    EXPECT_EQ(plain(lane, 0), MatrixCoord(lane % 16, lane / 16 * 8));
    EXPECT_EQ(trans(lane, 0), MatrixCoord(lane / 8 % 2 * 8, lane % 8 + lane / 16 * 8));
  }
}

}  // namespace
}  // namespace tilejit
