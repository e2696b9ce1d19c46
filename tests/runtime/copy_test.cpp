// Copies, as far as they go with no GPU.

#include <bit>

#include "codegen/ops/copy/op.hpp"
#include "codegen/ops/copy/walk.hpp"
#include "runtime/nvrtc.hpp"
#include "tests/refusal.hpp"
#include "tests/seeded.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::copy {
namespace {

Tensor imaginary(intptr_t address, std::initializer_list<int64_t> extents,
                 std::initializer_list<int64_t> strides = {}) {
  return {std::bit_cast<void*>(address), DType::bf16, extents, strides};
}

TEST(CopyWalk, LayoutsAreCoalescedAndPickTheKernel) {
  const auto plan = [](const Tensor& src) {
    const Walk walk =
        plan_walk(src, Tensor(nullptr, DType::bf16, src.extents()), {DType::bf16, DType::bf16});
    return std::pair{walk.kernel, int(walk.dimensions.size())};
  };
  EXPECT_EQ(plan(imaginary(16, {3, 1, 5, 7})), std::pair(Kernel::runs, 1));
  EXPECT_EQ(plan(imaginary(18, {3, 1, 5, 7})), std::pair(Kernel::elements, 1));
  EXPECT_EQ(plan(imaginary(16, {2, 9, 4, 64}).permuted({0, 2, 1, 3})), std::pair(Kernel::runs, 4));
  EXPECT_EQ(plan(imaginary(16, {2, 64, 4, 8}).permuted({0, 2, 3, 1})),
            std::pair(Kernel::transpose_runs, 3));
  EXPECT_EQ(plan(imaginary(16, {63, 64}).transposed()), std::pair(Kernel::transpose_elements, 2));
  EXPECT_EQ(plan(imaginary(16, {64, 3}).transposed()), std::pair(Kernel::elements, 2));
}

TEST(CopyWalk, ReciprocalsDivideExactly) {
  __extension__ using Wide = unsigned __int128;
  Seeded random(5);
  for (int i = 0; i < 20000; ++i) {
    const int64_t extent = random.size(1L << 40);
    const CopyDimension dimension = params_of({.dimensions = {{extent, 1, 1}}}, 1, 1).dimensions[0];
    const int64_t number = random.size((1L << 40) / extent) * extent - i % 2;
    ASSERT_EQ(int64_t(Wide(2 * number) * dimension.reciprocal >> 64 >> dimension.shift),
              number / extent);
  }
}

TEST(CopySpecs, TransposesHaveWideAccessesAndNoBankConflicts) {
  for (const DType dtype : {DType::u8, DType::u16, DType::u32, DType::u64, DType::u128}) {
    SCOPED_TRACE(name_of(dtype));
    const TransposeSpecs specs = transpose_specs({dtype, dtype});
    const SharedAccess in = shared_access(specs.turned, specs.stage);
    const SharedAccess out = shared_access(transposed(specs.write), specs.stage);
    EXPECT_EQ(in.bank_conflicts, 1);
    EXPECT_EQ(out.bank_conflicts, 1);
    EXPECT_GE(in.vector * size_of(dtype), 8);
    EXPECT_EQ(out.vector, Types(dtype, dtype).longest_run());
  }
}

TEST(CopySpecs, ARaggedTransposeHasNoBankConflicts) {
  for (const DType dtype : {DType::u8, DType::u16, DType::u32, DType::u64, DType::u128}) {
    SCOPED_TRACE(name_of(dtype));
    const RaggedTile tile({dtype, dtype});
    // A warp stages one element of each of 32 columns, and stores 32 elements of one column.
    const Distribution in = coalesced({tile.rows, RaggedTile::kColumns}, 32, 1);
    const Distribution out = transposed(coalesced({RaggedTile::kColumns, tile.rows}, 32, 1));
    EXPECT_EQ(shared_access(in, tile.stage).bank_conflicts, 1);
    EXPECT_EQ(shared_access(out, tile.stage).bank_conflicts, 1);
  }
}

TEST(CopySpecs, KernelsCompileWithNoSpills) {
  for (const auto& [types, target] : {std::pair{Types(DType::u8, DType::u8), "h100"},
                                      {{DType::bf16, DType::e4m3}, "a100"},
                                      {{DType::f64, DType::i128}, "sm_120"}}) {
    for (int kernel = 0; kernel < kKernels; ++kernel) {
      EXPECT_THAT(
          Nvrtc::get().compile(emit(Kernel{kernel}, types), parse_target(target)).log,
          AllOf(testing::HasSubstr(" 0 bytes stack frame"), Not(testing::HasSubstr("warning"))));
    }
  }
}

TEST(CopyChecks, ShapesMustBroadcastAndMemoryBeApart) {
  const auto op = make_op(Copy{});
  const auto size = [&](const Tensor& src, const Tensor& dst) {
    return op->check({"copy", Operands{{"src", src}, {"dst", dst}}});
  };
  EXPECT_EQ(size(imaginary(0x1000, {8}), imaginary(0x2000, {4, 8})), 32);
  EXPECT_EQ(size(imaginary(0x1000, {4, 8}), imaginary(0x1000, {4, 8})), 32);
  EXPECT_EQ(size(imaginary(0, {0, 8}), imaginary(0, {0, 8})), 0);
  // Positions 0..3 and 4..7 of a [2, 3, 8, 16] cache.
  EXPECT_GT(size(imaginary(0x1000, {2, 3, 4, 16}, {384, 128, 16, 1}),
                 imaginary(0x1080, {2, 3, 4, 16}, {384, 128, 16, 1})),
            0);
  EXPECT_THAT([&] { size(imaginary(0x1000, {4}), imaginary(0x2000, {4, 8})); },
              is_refused("src is [4]", "[4, 8]"));
  EXPECT_THAT([&] { size(imaginary(0x1000, {8, 8}).transposed(), imaginary(0x1000, {8, 8})); },
              is_refused("dst overlaps src"));
  EXPECT_THAT([&] { size(imaginary(0x1010, {8}, {-1}), imaginary(0xff4, {8})); },
              is_refused("dst overlaps src"));
  EXPECT_THAT([&] { size(imaginary(0x1000, {8}), imaginary(0x2000, {8}, {0})); },
              is_refused("dst", "overlap each other"));
  EXPECT_THAT([] { Problem(Copy{DType::complex_f32, DType::f32}); }, is_refused("imaginary"));
}

}  // namespace
}  // namespace tilejit::copy
