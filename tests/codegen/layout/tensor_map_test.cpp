#include "tilejit/tensor_map.hpp"

#include "codegen/layout/spec_json.hpp"
#include "tests/refusal.hpp"
#include "tests/vectors.hpp"

namespace tilejit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(TensorMap, AgreesWithEveryRecordedVerdictOfTheDriver) {
  const auto rows = read_vectors("tensor_map_verdicts.jsonl");
  ASSERT_EQ(rows.size(), 1507);
  for (const Json& row : rows) {
    const auto refusal = why_refused(read_tensor_map(row));
    EXPECT_EQ(!refusal, row["accepted"].get<bool>()) << row << refusal.value_or("");
  }
}

TEST(TensorMap, ExplainsARowPitchGivenAsAnElementStride) {
  const auto refusal = why_refused(read_tensor_map(read_vectors("tensor_map_verdicts.jsonl")[0]));
  EXPECT_THAT(refusal.value_or(""),
              testing::AllOf(HasSubstr("element_strides[1] is 16"), HasSubstr("over 8"),
                             HasSubstr("row pitch belongs in `strides`")));
}

TEST(TensorMap, FromATensorReversesDimensionsAndCountsBytes) {
  const Tensor padded(nullptr, DType::bf16, {3, 100, 64}, {8000, 72, 1});
  const TensorMapSpec map = tensor_map(padded, {1, 16, 32}, 64);
  EXPECT_EQ(std::tuple(map.dtype, map.rank, map.swizzle), std::tuple(MapType::bf16, 3, 64));
  EXPECT_THAT(map.dims, ElementsAre(64, 100, 3, 0, 0));
  EXPECT_THAT(map.strides, ElementsAre(144, 16000, 0, 0));
  EXPECT_THAT(map.box, ElementsAre(32, 16, 1, 0, 0));
  EXPECT_EQ(why_refused(map), std::nullopt);
  EXPECT_EQ(tensor_map(Tensor(nullptr, DType::e4m3, {64}), {16}).dtype, MapType::u8);
  EXPECT_EQ(tensor_map(Tensor(nullptr, DType::complex_f32, {64}), {16}).dtype, MapType::u64);
}

TEST(TensorMap, TheStrideOfASingleLineIsNeverRefused) {
  TensorMapSpec map = tensor_map(Tensor(nullptr, DType::f32, {1, 1, 9}), {1, 1, 8});
  map.interleave = 32;
  EXPECT_EQ(why_refused(map), std::nullopt);
}

TEST(TensorMap, FromATileMovesOneStripInTheTilesOrder) {
  const Tensor tensor(nullptr, DType::f16, {2, 512, 256});
  const TensorMapSpec rows = tensor_map(tensor, SharedTile::swizzled(DType::f16, {48, 128}));
  EXPECT_THAT(rows.box, ElementsAre(64, 48, 1, 0, 0));
  EXPECT_EQ(rows.swizzle, 128);
  const TensorMapSpec columns =
      tensor_map(tensor.transposed(), SharedTile::swizzled(DType::f16, {96, 8}, Major::column));
  EXPECT_THAT(columns.dims, ElementsAre(256, 512, 2, 0, 0));
  EXPECT_THAT(columns.box, ElementsAre(32, 8, 1, 0, 0));
  EXPECT_EQ(columns.swizzle, 64);
  EXPECT_EQ(why_refused(rows), std::nullopt);
  EXPECT_EQ(why_refused(columns), std::nullopt);
}

TEST(TensorMap, RefusesATensorThatDoesNotSuit) {
  const Tensor tensor(nullptr, DType::f16, {64, 64});
  EXPECT_THAT([&] { tensor_map(tensor, Coord{8}); }, is_refused("rank 2", "box 1"));
  EXPECT_THAT([&] { tensor_map(tensor.transposed(), {8, 8}); }, is_refused("last stride"));
  EXPECT_THAT([&] { tensor_map(tensor, SharedTile::swizzled(DType::f32, {8, 8})); },
              is_refused("f16", "f32"));
  EXPECT_THAT([] { tensor_map(Tensor(nullptr, DType::i128, {8}), {8}); }, is_refused("8 bytes"));
  EXPECT_THAT([] { read_tensor_map(parse_json(R"({"dtype":"u8","dims":[16,2],"box":[16]})")); },
              is_refused("box is [16]", "a list of 2"));
}

}  // namespace
}  // namespace tilejit
