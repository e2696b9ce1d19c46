// Bad calls are refused before CUDA is touched, so these need no GPU, and no memory behind the
// addresses.

#include <bit>

#include "codegen/ops/gemm/op.hpp"
#include "tests/refusal.hpp"
#include "tilejit/tilejit.hpp"

namespace tilejit {
namespace {

constexpr DType kHalf = DType::bf16;

void* at(intptr_t address) { return std::bit_cast<void*>(address); }

GemmArgs good_args() {
  return {Tensor(at(0x10000), kHalf, {4, 16}), Tensor(at(0x20000), kHalf, {8, 16}),
          Tensor(at(0x30000), kHalf, {4, 8})};
}

auto call_with(Tensor GemmArgs::* operand, const Tensor& tensor) {
  return [=] {
    GemmArgs args = good_args();
    args.*operand = tensor;
    Runtime().gemm(args);
  };
}

TEST(GemmChecks, ShapesMustAgree) {
  EXPECT_THAT(call_with(&GemmArgs::b, Tensor(at(0x20000), kHalf, {8, 17})),
              is_refused("b is [8, 17]", "[N, K] = [8, 16]"));
  EXPECT_THAT(call_with(&GemmArgs::out, Tensor(at(0x30000), kHalf, {8, 4})),
              is_refused("out is [8, 4]", "[M, N] = [4, 8]"));
  EXPECT_THAT(call_with(&GemmArgs::a, Tensor(at(0x10000), kHalf, {3, 4, 16})),
              is_refused("a has a batch of 3"));
  EXPECT_THAT(call_with(&GemmArgs::a, Tensor(at(0x10000), kHalf, {16})),
              is_refused("a has rank 1"));
  EXPECT_THAT(call_with(&GemmArgs::out, Tensor()), is_refused("out has rank 0"));
}

TEST(GemmChecks, DtypesMustAgree) {
  EXPECT_THAT(call_with(&GemmArgs::b, Tensor(at(0x20000), DType::f16, {8, 16})),
              is_refused("b is f16", "bf16"));
  EXPECT_THAT(call_with(&GemmArgs::a, Tensor(at(0x10000), DType::f32, {4, 16})),
              is_refused("a and b", "bf16, f16, e4m3 or e5m2"));
  EXPECT_THAT(call_with(&GemmArgs::out, Tensor(at(0x30000), DType::f16, {4, 8})),
              is_refused("out", "f16", "f32 or e4m3"));
}

TEST(GemmChecks, SizesAndStridesMustBeSane) {
  EXPECT_THAT(call_with(&GemmArgs::a, Tensor(at(0x10000), kHalf, {-4, 16})),
              is_refused("a is [-4, 16]", "0 to 2^40"));
  EXPECT_THAT(call_with(&GemmArgs::a, Tensor(at(0x10000), kHalf, {1L << 31, 16})),
              is_refused("a is", "0 to 2^30"));
  EXPECT_THAT(call_with(&GemmArgs::a, Tensor(at(0x10000), kHalf, {4, 16}, {1L << 62, 1})),
              is_refused("a is", "2^40 bytes"));
  EXPECT_THAT(call_with(&GemmArgs::a, Tensor(at(0x10000), kHalf, {4, 16}, {-16, 1})),
              is_refused("a is", "negative"));
  EXPECT_THAT(call_with(&GemmArgs::b, Tensor(at(0x20000), kHalf, {8, 16}, {64, 2})),
              is_refused("b is", "stride of 1"));
  EXPECT_THAT(call_with(&GemmArgs::out, Tensor(at(0x30000), kHalf, {8, 4}).transposed()),
              is_refused("out is", "swap a and b"));
  EXPECT_THAT(call_with(&GemmArgs::a, Tensor(at(0x10001), kHalf, {4, 16})),
              is_refused("a is at 0x10001", "2-byte aligned"));
  EXPECT_THAT([] { Runtime().gemm(good_args(), nullptr, {.sm_budget = -1}); },
              is_refused("sm_budget is -1"));
}

TEST(GemmChecks, TheOutputMustBeItsOwnMemory) {
  EXPECT_THAT(call_with(&GemmArgs::out, Tensor(nullptr, kHalf, {4, 8})), is_refused("out is null"));
  EXPECT_THAT(call_with(&GemmArgs::out, Tensor(at(0x1007e), kHalf, {4, 8})),
              is_refused("out overlaps a"));
  EXPECT_THAT(call_with(&GemmArgs::out, Tensor(at(0x20000 - 62), kHalf, {4, 8})),
              is_refused("out overlaps b"));
  EXPECT_THAT(call_with(&GemmArgs::out, Tensor(at(0x30000), kHalf, {4, 8}, {7, 1})),
              is_refused("out is", "overlap each other"));
  EXPECT_THAT(call_with(&GemmArgs::out, Tensor(at(0x30000), kHalf, {2, 4, 8}, {0, 8, 1})),
              is_refused("out is", "overlap each other"));
}

TEST(GemmChecks, ColumnsOfOneBufferDoNotOverlap) {
  const auto op = make_op({.n = 8, .k = 16});
  const auto check_out_at = [&](intptr_t address) {
    const Tensor a(at(0x10000), kHalf, {4, 16}, {24, 1});
    const Tensor b = good_args().b;
    const Tensor out(at(address), kHalf, {4, 8}, {24, 1});
    return op->check({"gemm", Operands{{"a", a}, {"b", b}, {"out", out}}}) > 0;
  };
  EXPECT_TRUE(check_out_at(0x10000 + 32));
  EXPECT_TRUE(check_out_at(0x10000 - 16));
  EXPECT_THAT([&] { check_out_at(0x10000 + 30); }, is_refused("out overlaps a"));
  EXPECT_THAT([&] { check_out_at(0x10000 + 34); }, is_refused("out overlaps a"));
}

TEST(GemmChecks, APlanHoldsCallsToItsProblem) {
  const Runtime runtime;
  EXPECT_THAT([&] { runtime.plan({.n = 9, .k = 16}).run(good_args()); },
              is_refused("b is [8, 16]"));
  EXPECT_THAT([&] { runtime.plan({.n = 8, .k = 16, .b_major = Major::column}).run(good_args()); },
              is_refused("b is", "b_major"));
  EXPECT_THAT([&] { runtime.plan({.n = -1}); }, is_refused("n is -1"));
}

TEST(GemmChecks, EmptyOutputsNeedNoMemoryAndNoGpu) {
  const Runtime runtime;
  const GemmArgs args = good_args();
  runtime.gemm({Tensor(nullptr, kHalf, {0, 16}), args.b, Tensor(nullptr, kHalf, {0, 8})});
  runtime.gemm({args.a, Tensor(nullptr, kHalf, {0, 16}), Tensor(nullptr, kHalf, {4, 0})});
  runtime.gemm({args.a, args.b, Tensor(nullptr, kHalf, {0, 4, 8})});
  EXPECT_EQ(runtime.counters().loads + runtime.counters().compiles, 0);
}

}  // namespace
}  // namespace tilejit
