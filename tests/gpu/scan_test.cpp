#include <numeric>

#include "codegen/ops/scan/op.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/parallel.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "tests/seeded.hpp"
#include "verify/copy_check.hpp"
#include "verify/primitives.hpp"

namespace tilejit {
namespace {

using enum DType;
using verify::download;
using Operator = Scan::Operator;

class Scans : public GpuTest {
 protected:
  /// As a GPU with no TMA would.
  void run_portably(const Scan& problem, const ScanArgs& args) {
    Dispatcher(engine_, scan::make_portable_op(problem))
        .run({{"in", args.in}, {"out", args.out}, optional_operand("initial", args.initial)},
             stream(), {});
  }

  /// Rows at any alignment, on both paths and with an SM budget, which must all give the same bits.
  void check_seeded(std::initializer_list<Scan> problems, int count, int64_t longest) {
    warm(problems);
    parallel_for(problems.size(), [&](size_t i) {
      Dispatcher(engine_, scan::make_portable_op(problems.begin()[i])).prepare({});
    });
    Seeded random(count);
    for (int i = 0; i < count && !HasFailure(); ++i) {
      const Scan& problem = problems.begin()[i % problems.size()];
      const int64_t length = random.size(problem.split < 1000 ? 3000 : longest);
      const int64_t rows = length > 100000 ? 1 : random.pick({1, 1, 3});
      const auto placed = [&](DType dtype) {
        return Matrix(dtype, 1, rows, length,
                      {.pitch = length + random.pick({0, 0, 5}), .offset = random.pick({0, 0, 1})});
      };
      const Matrix in = placed(problem.dtype);
      const Matrix out = placed(problem.out_dtype.value_or(problem.dtype));
      const ScanArgs args = {rows_of(in.tensor(), 0, rows), rows_of(out.tensor(), 0, rows),
                             random.between(0, 1) == 0 ? std::optional<Scalar>(1) : std::nullopt};
      SCOPED_TRACE(fmt::format("{} {}x{} {}", Problem(problem).json(), rows, length,
                               args.initial.has_value()));
      verify::fill(args.in, is_integer(problem.dtype)              ? Pattern(Uniform{uint64_t(i)})
                            : problem.combine == Operator::product ? Normal{uint64_t(i), 1, 1e-3}
                                                                   : Normal{uint64_t(i)});
      runtime_.scan(problem, args, stream());
      EXPECT_EQ(verify::check_scan(problem, download(args.in), args), std::nullopt);
      EXPECT_TRUE(out.guards_are_intact());
      const auto bits = download(args.out);
      out.poison();
      run_portably(problem, args);
      EXPECT_TRUE(download(args.out) == bits);
      EXPECT_TRUE(out.guards_are_intact());
      if (args.in.dtype() != args.out.dtype()) continue;
      runtime_.scan(problem, {args.in, args.in, args.initial}, stream(), {.sm_budget = 3});
      EXPECT_TRUE(download(args.in) == bits);
    }
  }

  std::shared_ptr<Engine> engine_ = std::make_shared<Engine>(RuntimeOptions{});
};

TEST_F(Scans, OneToTenInPiecesOfTwoInManagedMemory) {
  CUdeviceptr address = 0;
  Gpu::get().cuda.allocate_managed(&address, 20 * sizeof(int), CU_MEM_ATTACH_GLOBAL);
  const std::span values(std::bit_cast<int*>(address), 20);
  std::iota(values.begin(), values.end(), 1);
  const auto scanned = [&](std::optional<Scalar> initial) {
    runtime_.scan({.split = 2},
                  {Tensor(values.data(), i32, {10}), Tensor(&values[10], i32, {10}), initial},
                  stream());
    Gpu::get().sync();
    return std::vector(values.begin() + 10, values.end());
  };
  EXPECT_THAT(scanned(std::nullopt), testing::ElementsAre(1, 3, 6, 10, 15, 21, 28, 36, 45, 55));
  EXPECT_THAT(scanned(0), testing::ElementsAre(0, 1, 3, 6, 10, 15, 21, 28, 36, 45));
  Gpu::get().cuda.free(address);
}

TEST_F(Scans, SeededRowsOfEveryTypeAndOperator) {
  check_seeded({{i8},
                {u16},
                {i32},
                {u64},
                {f16},
                {bf16, f32},
                {f32},
                {f64},
                {boolean, i32},
                {i32, i64},
                {f32, bf16, f64},
                {.dtype = u32, .combine = Operator::product},
                {.dtype = f64, .combine = Operator::product},
                {.dtype = i16, .combine = Operator::min},
                {.dtype = bf16, .combine = Operator::max},
                {.dtype = bf16, .split = 333},
                {.dtype = i64, .split = 40001}},
               255, 700000);
}

// Many rows pass their totals along a chain, where one row takes a cluster or two launches.
TEST_F(Scans, ARowsBitsDoNotDependOnTheOtherRows) {
  for (const int64_t length : {60001, 300001, 2000003, 3000017}) {
    const int64_t rows = 12000000 / length;
    const Matrix in(f32, 1, rows, length);
    const Matrix out(f32, 1, rows, length);
    verify::fill(in.tensor(), Normal{1});
    const auto first_row_among = [&](int64_t count) {
      const ScanArgs args = {rows_of(in.tensor(), 0, count), rows_of(out.tensor(), 0, count)};
      out.poison();
      runtime_.scan({f32}, args, stream());
      EXPECT_EQ(verify::check_scan({f32}, download(args.in), args), std::nullopt) << length;
      return download(rows_of(out.tensor(), 0, 1));
    };
    EXPECT_TRUE(first_row_among(1) == first_row_among(rows)) << length;
  }
}

TEST_F(Scans, MemcheckSeededRows) {
  check_seeded({{u8}, {.dtype = i32, .out_dtype = i64, .split = 50001}}, 30, 300000);
}

TEST_F(Scans, AnOperatorThatDoesNotCommute) {
  // x → a·x + b, with a in the upper half. Over 1,024 tiles, so that three levels of the tree
  // count.
  const Scan compose = {
      .dtype = u64,
      .combine = Operator::custom,
      .body = "return T(u32(a >> 32) * u32(b >> 32)) << 32 | u32(u32(a) * u32(b >> 32) + u32(b));"};
  for (const int64_t length : {700, 15000, 5000000}) {
    std::vector<uint64_t> maps(length);
    fill_on_host(Tensor(maps.data(), u64, {length}), Uniform{4});
    for (uint64_t& map : maps) map |= uint64_t{1} << 32;
    const Buffer data(8 * length);
    data.upload(maps);
    const Tensor tensor(data.data(), u64, {length});
    runtime_.scan(compose, {tensor, tensor}, stream());
    std::partial_sum(maps.begin(), maps.end(), maps.begin(), [](uint64_t a, uint64_t b) {
      return (a >> 32) * (b >> 32) << 32 | uint32_t(a * (b >> 32) + b);
    });
    EXPECT_TRUE(data.download<uint64_t>() == maps) << length;
  }
}

TEST_F(Scans, ANanWinsMinAndMaxFromThereOn) {
  const Buffer data(4 * sizeof(float));
  const Tensor tensor(data.data(), f32, {4});
  for (const Operator combine : {Operator::min, Operator::max}) {
    data.upload<float>({2, 2, NAN, 5});
    runtime_.scan({.dtype = f32, .combine = combine}, {tensor, tensor}, stream());
    EXPECT_THAT(data.download<float>(),
                testing::ElementsAre(2, 2, testing::IsNan(), testing::IsNan()));
  }
}

TEST_F(Scans, OverTwoToThe32Elements) {
  // Ones add up to a cycle that the fill op can make too.
  constexpr int64_t kLength = (1L << 32) + 100003;
  const Buffer data(kLength);
  const Buffer expected(kLength);
  const Tensor tensor(data.data(), u8, {kLength});
  const Tensor cycle(expected.data(), u8, {kLength});
  runtime_.fill(tensor, Constant{1}, stream());
  runtime_.fill(cycle, Cyclic{256}, stream());
  runtime_.scan({u8}, {tensor, tensor, 0}, stream());
  EXPECT_EQ(verify::check_copy({cycle, tensor}, expected, data), std::nullopt);

  // 256 divides the size of a piece, which would hide a lost carry there, so this one does not.
  runtime_.fill(tensor, Constant{1}, stream());
  runtime_.scan({.dtype = u8, .split = (1L << 31) - 7}, {tensor, tensor, 0}, stream());
  EXPECT_EQ(verify::check_copy({cycle, tensor}, expected, data), std::nullopt);
}

TEST_F(Scans, AHundredContendedReplaysWithADirtyWorkspaceGiveTheSameBits) {
  constexpr int64_t kLength = 12000001;
  const Buffer in(4 * kLength);
  const std::array out = {Buffer(4 * kLength), Buffer(4 * kLength)};
  const auto tensor = [](const Buffer& buffer) { return Tensor(buffer.data(), f32, {kLength}); };
  verify::fill(tensor(in), Normal{1});
  const auto plan = runtime_.plan(Scan{f32});
  plan.run({tensor(in), tensor(out[0])}, stream());
  const int64_t bytes = plan.workspace_bytes({tensor(in), {}});
  const Buffer workspace(bytes);
  const verify::Graph replay([&] {
    plan.run({tensor(in), tensor(out[1]), std::nullopt, Tensor(workspace.data(), u8, {bytes})},
             stream());
  });

  Stream other = nullptr;
  Gpu::get().cuda.create_stream(&other, CU_STREAM_NON_BLOCKING);
  const GemmCase competitor({.n = 2048, .k = 2048}, 2048);
  for (int i = 0; i < 100; ++i) {
    verify::fill_random_bits(workspace, u8);
    out[1].set(0);
    runtime_.gemm(competitor.args(), other, {.sm_budget = 8 + i});
    replay.replay();
    ASSERT_EQ(verify::check_copy({tensor(out[0]), tensor(out[1])}, out[0], out[1]), std::nullopt)
        << i;
  }
  Gpu::get().cuda.sync_stream(other);
}

}  // namespace
}  // namespace tilejit
