#include <gmock/gmock.h>

#include "codegen/emit/tiles.hpp"

namespace tilejit {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Emit, IndexExpressionsHaveNoIdleTerms) {
  EXPECT_EQ(index_expression(Layout({4, 8, 2}, {2, 0, 64}), "t"), "t % 4 * 2 + t / 32 * 64");
  EXPECT_EQ(index_expression(Layout({4, 8}, {1, 4}), "t"), "t");
  EXPECT_EQ(index_expression(Layout({4, 8}, {1, 0}), "t"), "t % 4");
  EXPECT_EQ(index_expression(Layout(8, 0), "t"), "0");
}

TEST(Emit, ATemplateFollowsWhatItIncludesAndAppearsOnce) {
  SourceWriter out;
  out.include("ptx/tma.cuh");
  out.include("ptx/barrier.cuh");
  const std::string text = std::move(out).finish();
  EXPECT_LT(text.find("struct Barrier"), text.find("struct alignas(128) TensorMap"));
  EXPECT_EQ(text.find("struct Barrier"), text.rfind("struct Barrier"));
  EXPECT_THAT(text, Not(HasSubstr("#include")));
  EXPECT_THAT(text, Not(HasSubstr("#pragma once")));
}

TEST(Emit, WgmmaTakesItsShapeAndTransposesFromTheTiles) {
  SourceWriter out;
  emit_wgmma(out, "multiply", SharedTile::swizzled(DType::f16, {64, 64}, Major::column),
             SharedTile::swizzled(DType::f16, {24, 64}, Major::row));
  const std::string text = std::move(out).finish();
  EXPECT_THAT(text, HasSubstr("m64n24k16.f32.f16.f16"));
  EXPECT_THAT(text, HasSubstr("%12, %13, accumulate, 1, 1, 1, 0;"));
}

}  // namespace
}  // namespace tilejit
