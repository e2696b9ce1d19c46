#include "bench/allocations.hpp"
#include "tests/custom_kernels.hpp"
#include "tests/gpu/gpu_test.hpp"

namespace tilejit {
namespace {

class UsersKernels : public GpuTest {
 protected:
  static float input(int64_t row, int64_t column) {
    return float((row * 37 + column * 5) % 101 - 50);
  }

  /// Runs a `tile_kernel`, and compares `out` with a function of (row, column).
  template <class Expected>
  void check(const Custom& kernel, MatrixCoord in, MatrixCoord out_size, int offset,
             Expected expected) {
    std::vector<float> values(offset);
    for (int64_t i = 0; i < in.product(); ++i)
      values.push_back(input(i / in.column(), i % in.column()));
    const Buffer x(4 * values.size());
    x.upload(values);
    const Matrix out(DType::f32, 1, out_size.row(), out_size.column(),
                     {.pitch = 52, .offset = offset});
    const auto plan = runtime_.plan(kernel);
    plan.prepare();
    const int64_t allocations = bench::allocations();
    plan.run({{"grid_x", 1},
              {"x", Tensor(x.data() + 4 * offset, DType::f32, in)},
              {"out", rows_of(out.tensor(), 0, out_size.row())}},
             stream());
    EXPECT_EQ(bench::allocations(), allocations);
    const auto bits = out.bits();
    for (int64_t i = 0; i < out_size.product(); ++i) {
      const auto [row, column] = std::div(i, out_size.column());
      ASSERT_EQ(std::bit_cast<float>(bits[i]), expected(row, column)) << row << ", " << column;
    }
    EXPECT_TRUE(out.guards_are_intact());
  }
};

TEST_F(UsersKernels, MemcheckASliceThatIsNoWindowAddressesItsOwnElements) {
  for (const auto& [size, offset] :
       {std::pair{MatrixCoord(64, 32), 0}, {{59, 27}, 0}, {{64, 32}, 1}}) {
    check(negate_slice(), size, size, offset, [](int64_t row, int64_t column) {
      return row % 16 >= 8 && column >= 16 ? float(row) / 2 - input(row, column)
                                           : input(row, column);
    });
  }
}

TEST_F(UsersKernels, MemcheckAnySharedLayoutCarriesATile) {
  for (const SharedTile& tile : shared_tile_samples()) {
    SCOPED_TRACE(to_string(tile));
    for (const MatrixCoord& size : {MatrixCoord(64, 32), MatrixCoord(50, 28), MatrixCoord(3, 31)}) {
      check(through_shared(tile), size, size, 0, input);
    }
  }
}

TEST_F(UsersKernels, WgmmaReadsTilesThatThreadsStored) {
  if (!Gpu::get().target.is_hopper()) GTEST_SKIP() << "no wgmma";
  for (const Major major : {Major::row, Major::column}) {
    check(square(major), {125, 30}, {125, 48}, 0, [](int64_t row, int64_t column) {
      float sum = 0;
      for (int k = 0; k < 30; ++k) sum += input(row, k) * input(column, k);
      return sum;
    });
  }
}

TEST_F(UsersKernels, PlainSourceOverlapsOnlyIfItAsks) {
  const verify::Kernel copy_late("probes.cuh", "copy_late");
  Custom kernel = {
      .name = "add",
      .threads = 1,
      .parameters = {{"x", Parameter::Kind::pointer, DType::i32},
                     {"step", Parameter::Kind::scalar, DType::i16}},
      .source = R"(extern "C" __global__ void add(int* x, short step) { x[1] = x[0] + step; })"};
  const Buffer source(4);
  const Buffer x(8);
  source.upload<int>({100});
  const auto result = [&] {
    const auto plan = runtime_.plan(kernel);
    plan.prepare();
    x.upload<int>({0, 0});
    verify::Graph([&] {
      copy_late({}, source.data(), x.data(), int64_t{1});
      plan.run({{"grid_x", 1}, {"x", Tensor(x.data(), DType::i32, {2})}, {"step", -3}}, stream());
    }).replay();
    return x.download<int>()[1];
  };
  EXPECT_EQ(result(), 97);
  kernel.overlap = true;
  kernel.source.clear();
  kernel.body = "wait_for_previous_kernel(); x[1] = x[0] + step;";
  EXPECT_EQ(result(), 97);
}

}  // namespace
}  // namespace tilejit
