// FP8, epilogues and groups, as far as they go with no GPU and no memory behind the addresses.

#include <bit>

#include <nlohmann/json.hpp>

#include "codegen/base/arithmetic.hpp"
#include "tests/codegen/ops/gemm/variants.hpp"
#include "tests/refusal.hpp"
#include "tests/seeded.hpp"
#include "tilejit/problem.hpp"

namespace tilejit::gemm {
namespace {

using enum DType;
using Kind = EpilogueOperand::Kind;

/// Operands that suit a problem, until they are changed.
class MadeUpCall {
 public:
  MadeUpCall(Gemm stated, int64_t m) : problem_(std::move(stated)) {
    const Variant variant = variant_of(problem_);
    const int64_t groups = std::max<int64_t>(problem_.groups, 1);
    const int64_t batch = problem_.grouping == Grouping::masked ? groups : 1;
    const int64_t n = problem_.n;
    const int64_t k = problem_.k;
    const auto add_scales = [&](std::string_view name, int64_t matrices, int64_t rows, int block) {
      if (!variant.a.is_scaled()) return;
      const Scaling scaling = problem_.scaling;
      set(name, f32,
          scaling == Scaling::block ? Coord{matrices, ceil_div(rows, block), ceil_div(k, 128)}
          : scaling == Scaling::row ? Coord{matrices, rows, 1}
                                    : Coord{matrices});
    };
    set("a", variant.a.dtype(), {batch, m, k});
    set("b", variant.b.dtype(), {groups, n, k});
    set("out", variant.out.dtype(), {batch, m, n});
    add_scales("a_scales", batch, m, 1);
    add_scales("b_scales", groups, n, 128);
    if (variant.matrices > 1) set("b_up", variant.b.dtype(), {groups, n, k});
    if (variant.matrices > 1) add_scales("b_up_scales", groups, n, 128);
    if (variant.out.dtype() == e4m3) set("out_scales", f32, {batch, m, ceil_div(n, 128)});
    if (problem_.grouping == Grouping::sorted) set("offsets", i32, {groups + 1});
    if (problem_.grouping == Grouping::masked) set("counts", i32, {groups});
    for (const EpilogueOperand& operand : problem_.operands) {
      const std::array<Coord, 4> by_kind = {Coord{1}, {groups, n}, {batch, m}, {batch, m, n}};
      set(operand.name, dtype_of(operand, problem_), by_kind.at(static_cast<size_t>(operand.kind)));
    }
  }

  void set(std::string_view name, std::variant<Tensor, Scalar> value) {
    std::erase_if(operands_, [&](const Operand& operand) { return operand.name == name; });
    operands_.push_back({name, value});
  }

  void set(std::string_view name, DType dtype, const Coord& extents) {
    set(name, Tensor(next_address(), dtype, extents));
  }

  Call call() const { return {"gemm", operands_}; }
  auto checking() const {
    return [this] { return make_op(problem_)->check(call()); };
  }

  /// A copy of each launch's kernel and arguments.
  std::vector<std::pair<int, GemmParams>> launches(const KernelSet& kernels) {
    const auto allocate = [&](int64_t /*bytes*/) { return next_address(); };
    std::vector<std::pair<int, GemmParams>> all;
    kernels.bind({"gemm", operands_, {}, allocate}, [&](const Launch& launch) {
      for (const TensorMapSpec& map : launch.maps) EXPECT_TRUE(map.rank == 0 || !why_refused(map));
      const bool is_gemm = all.empty();
      all.emplace_back(launch.kernel, is_gemm
                                          ? *static_cast<const GemmParams*>(launch.arguments.back())
                                          : GemmParams{});
    });
    return all;
  }

 private:
  void* next_address() { return std::bit_cast<void*>(++addresses_ << 41); }

  Gemm problem_;
  std::vector<Operand> operands_;
  int64_t addresses_ = 0;
};

Gemm sized(Gemm problem, int64_t n = 300, int64_t k = 400) {
  problem.n = n;
  problem.k = k;
  return problem;
}

auto stating(const Gemm& problem) {
  return [=] { make_op(sized(problem)); };
}

TEST(GemmFeatures, EveryCallOfASeededSweepGetsKernelsThatWereListed) {
  Seeded random(3);
  const std::vector<Gemm> problems = featured_problems();
  for (int i = 0; i < 1500 && !HasFailure(); ++i) {
    Gemm problem = sized(problems[i % problems.size()], random.size(30000), 16 * random.size(1000));
    if (problem.groups > 0) problem.groups = random.size(300);
    problem.b_major = Major::row;
    const int64_t m = random.size(20000);
    SCOPED_TRACE(Problem(problem, {m, m}).json());
    MadeUpCall call(problem, m);
    if (problem.grouping == Grouping::masked) call.set("expected_rows", random.between(0, 2 * m));
    ASSERT_EQ(call.checking()(), m);
    const auto kernels = make_op(problem)->kernels(kDefaultTarget);
    const auto launches = call.launches(*kernels);
    const bool may_quantize_later = problem.out_dtype == e4m3 && problem.groups == 0;
    EXPECT_EQ(launches.size(), may_quantize_later && m <= 128 ? 2 : 1);
    EXPECT_EQ(make_op(problem)->workspace_bytes(call.call()),
              may_quantize_later ? 4 * std::min<int64_t>(m, 128) * problem.n : 0);
    for (const auto& [kernel, params] : launches) {
      EXPECT_THAT(kernels->needed_for({m, m}), testing::Contains(kernel));
      EXPECT_THAT(kernels->needed_for({1, m + 5}), testing::Contains(kernel));
    }
  }
}

TEST(GemmFeatures, ProblemsSurviveTheirJson) {
  for (const Gemm& problem : featured_problems()) {
    const std::string json = Problem(sized(problem), {1, 9}).json();
    EXPECT_EQ(Problem::from_json(json).json(), json);
    EXPECT_TRUE(variant_of(read_statement<Gemm>(Json::parse(json)).problem) == variant_of(problem))
        << json;
  }
  const auto with_operands = [](const char* text) {
    return [=] {
      return read_statement<Gemm>(
                 {{"m", 1}, {"n", 1}, {"k", 1}, {"dtype", "bf16"}, {"operands", text}})
          .problem.operands;
    };
  };
  EXPECT_EQ(with_operands(" x : Row , y:matrix:torch.float32,")().at(1).dtype, f32);
  EXPECT_THAT(with_operands("x"), is_refused("NAME:KIND", "\"x\"", "matrix"));
  EXPECT_THAT(with_operands("x:row:f33"), is_refused("f33"));
}

TEST(GemmFeatures, ProblemsThatNoKernelCanDoAreRefused) {
  EXPECT_THAT(stating({.scaling = Scaling::block}), is_refused("scaling is block", "e4m3"));
  EXPECT_THAT(stating({.dtype = e5m2, .scaling = Scaling::row}),
              is_refused("scaling is row", "e5m2"));
  EXPECT_THAT(stating({.dtype = e4m3, .b_dtype = bf16}), is_refused("b is bf16"));
  EXPECT_THAT(stating({.dtype = e4m3, .out_dtype = e5m2}), is_refused("out_dtype", "e5m2"));
  EXPECT_THAT(stating({.dtype = e4m3, .b_major = Major::column}), is_refused("b is column-major"));
  EXPECT_THAT(stating({.dtype = e4m3, .scale_fmt = ScaleFormat::ue8m0}),
              is_refused("scale_fmt is ue8m0", "out is bf16"));
  EXPECT_THAT(stating({.groups = 4}), is_refused("needs a grouping"));
  EXPECT_THAT(stating({.grouping = Grouping::sorted}), is_refused("groups is 0"));
  EXPECT_THAT(stating({.epilogue = "acc+out", .operands = {{"out"}}}), is_refused("out", "taken"));
  EXPECT_THAT(stating({.epilogue = "acc+x", .operands = {{"x"}, {"x"}}}), is_refused("x", "taken"));
  EXPECT_THAT(stating({.operands = {{"x;y"}}}), is_refused("identifier"));
  EXPECT_THAT(stating({.epilogue = "acc+x", .operands = {{"x", Kind::row, i32}}}),
              is_refused("x is i32"));
  EXPECT_THAT([] { make_op(sized({.dtype = e4m3}))->kernels(parse_target("a100")); },
              is_refused("FP8", "sm_89", "sm_80"));
}

TEST(GemmFeatures, ACallThatDoesNotSuitItsProblemIsRefused) {
  const Gemm problem = sized({.dtype = e4m3,
                              .out_dtype = e4m3,
                              .scaling = Scaling::block,
                              .epilogue = "silu(gate + bias) * up",
                              .operands = {{"bias", Kind::row}},
                              .grouping = Grouping::sorted,
                              .groups = 5});
  const auto with = [&](const char* name, auto... value) {
    return [=] {
      MadeUpCall call(problem, 7);
      call.set(name, value...);
      call.checking()();
    };
  };
  EXPECT_NO_THROW(with("bias", bf16, Coord{300})());
  EXPECT_THAT(with("bias", bf16, Coord{4, 300}),
              is_refused("bias is [4, 300]", "[N] = [300]", "of 5"));
  EXPECT_THAT(with("bias", f32, Coord{300}), is_refused("bias is f32", "bf16"));
  EXPECT_THAT(with("bias", Scalar(1.0)), is_refused("bias is a number"));
  EXPECT_THAT(with("a_scales", f32, Coord{4, 7}), is_refused("a_scales is [4, 7]", "= [7, 4]"));
  EXPECT_THAT(with("b_scales", f32, Coord{5, 2, 3}), is_refused("b_scales", "= [3, 4]"));
  EXPECT_THAT(with("out_scales", f32, Coord{7, 2}), is_refused("out_scales", "= [7, 3]"));
  EXPECT_THAT(with("b_up_scales", Tensor()), is_refused("b_up_scales is missing"));
  EXPECT_THAT(with("b_up", e4m3, Coord{4, 300, 400}),
              is_refused("b_up has 4 matrices", "5 groups"));
  EXPECT_THAT(with("offsets", i32, Coord{5}), is_refused("offsets", "[G + 1] = [6]"));
  EXPECT_THAT(with("offsets", u32, Coord{6}), is_refused("offsets is u32"));
  EXPECT_THAT(with("counts", i32, Coord{5}), is_refused("no operand \"counts\""));
}

TEST(GemmFeatures, OnlyAMatrixOperandMayBeTheOutputAndThenNoTilesOverlap) {
  const Gemm problem = sized(
      {.epilogue = "acc + r + bias", .operands = {{"r", Kind::matrix}, {"bias", Kind::row}}}, 603);
  const auto kernels =
      make_pinned_op(problem, kernel_of({kLargeM, 128, 128, 64}, variant_of(problem)), {})
          ->kernels(kDefaultTarget);
  MadeUpCall call(problem, 301);
  const auto last_tile = [&] {
    const UnitGrid grid = call.launches(*kernels).at(0).second.grid;
    return std::pair<int, int>(grid.last_m, grid.last_n);
  };
  EXPECT_EQ(last_tile(), std::pair(173, 480));
  const Tensor out = call.call().tensor("out");
  call.set("r", out);
  EXPECT_EQ(call.checking()(), 301);
  EXPECT_EQ(last_tile(), std::pair(256, 512));
  call.set("bias", Tensor(out.data(), bf16, {603}));
  EXPECT_THAT(call.checking(), is_refused("out", "bias"));
  call.set("bias", bf16, {603});
  call.set("r", Tensor(static_cast<char*>(out.data()) + 2, bf16, {301, 603}));
  EXPECT_THAT(call.checking(), is_refused("out", "r"));
}

}  // namespace
}  // namespace tilejit::gemm
