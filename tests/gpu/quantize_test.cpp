#include "codegen/base/views.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "tests/seeded.hpp"
#include "verify/quantize_check.hpp"

namespace tilejit {
namespace {

using enum DType;

class Quantizing : public GpuTest {
 protected:
  /// Dimensions `first` to `last` of a batch of matrices.
  static Tensor dimensions(const Matrix& matrix, int first, int last = 2) {
    const Tensor& all = matrix.tensor();
    return {all.data(), all.dtype(), all.extents().subspan(first, last - first + 1),
            all.strides().subspan(first, last - first + 1)};
  }

  /// Each problem at each number of columns, in seeded placements.
  void check_seeded(std::initializer_list<Quantize> problems,
                    std::initializer_list<int64_t> widths) {
    warm(problems);
    Seeded random(widths.size());
    for (const Quantize& problem : problems) {
      for (const int64_t k : widths) {
        const bool is_by_row = problem.scaling == Scaling::row;
        const int64_t batch = random.pick({1, 1, 3});
        const int64_t m = random.size(std::min<int64_t>(300, 70000 / (k + 1)));
        const auto placement = [&] {
          return Placement{.pitch = random.pick({k, k + 1, round_up(k, 16) + 16}),
                           .offset = random.pick({0, 0, 1}),
                           .batch_gap = random.pick({0, 16})};
        };
        const Matrix in(problem.dtype, batch, m, k, placement());
        const Matrix out(e4m3, batch, m, k, placement());
        const Matrix scales(f32, batch, m, is_by_row ? 1 : ceil_div(k, 128),
                            {.major = random.pick({Major::row, Major::column})});
        verify::fill(in.tensor(), Normal{uint64_t(k), 0, random.pick({1e-5, 1.0, 3000.0})});
        const int first = batch == 1 ? random.pick({0, 1}) : 0;
        const QuantizeArgs args = {dimensions(in, first), dimensions(out, first),
                                   dimensions(scales, first, is_by_row ? random.pick({1, 2}) : 2)};
        SCOPED_TRACE(fmt::format("{}: {} to {} and {}", Problem(problem).json(), describe(args.in),
                                 describe(args.out), describe(args.scales)));
        runtime_.quantize(problem, args, stream(), {.sm_budget = random.pick({0, 0, 3})});
        ASSERT_EQ(verify::check_quantize(problem, args), std::nullopt);
        ASSERT_TRUE(out.guards_are_intact() && scales.guards_are_intact());
      }
    }
  }
};

TEST_F(Quantizing, SeededMatricesOfEveryKind) {
  check_seeded({{bf16, Scaling::block},
                {f16, Scaling::block},
                {f32, Scaling::block},
                {bf16, Scaling::row},
                {f16, Scaling::row},
                {f32, Scaling::row},
                {bf16, Scaling::block, ScaleFormat::ue8m0},
                {f32, Scaling::row, ScaleFormat::ue8m0}},
               {0, 1, 15, 16, 127, 128, 129, 1000, 1025, 4096, 7168, 16384, 16400, 40001});
}

TEST_F(Quantizing, MemcheckRaggedRows) {
  check_seeded({{bf16, Scaling::block}, {bf16, Scaling::row}}, {7, 144, 2049, 16500});
}

TEST_F(Quantizing, ZerosStayZeroAndANanSpoilsOnlyItself) {
  const Buffer in(8 * sizeof(float));
  const Buffer out(8);
  const Buffer scales(2 * sizeof(float));
  in.upload<float>({0, 0, 0, 0, NAN, -896, 2, 0});
  for (const Scaling scaling : {Scaling::row, Scaling::block}) {
    out.set(0xaa);
    scales.set(0xaa);
    runtime_.quantize({f32, scaling},
                      {Tensor(in.data(), f32, {2, 4}), Tensor(out.data(), e4m3, {2, 4}),
                       Tensor(scales.data(), f32, {2, 1})},
                      stream());
    // NaN, -448 and 1.
    EXPECT_THAT(out.download<uint8_t>(), testing::ElementsAre(0, 0, 0, 0, 0x7f, 0xfe, 0x38, 0));
    EXPECT_THAT(scales.download<float>(), testing::ElementsAre(0x1p-126F, 2));
  }
}

}  // namespace
}  // namespace tilejit
