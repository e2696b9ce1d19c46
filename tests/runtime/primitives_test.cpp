// Scans, sorts, fills and quantising, as far as they go with no GPU.

#include <bit>

#include "codegen/ops/scan/specs.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/parallel.hpp"
#include "runtime/state.hpp"
#include "tests/refusal.hpp"
#include "tests/runtime/sources.hpp"

namespace tilejit {
namespace {

using enum DType;

Tensor array_at(intptr_t address, DType dtype, int64_t length) {
  return {std::bit_cast<void*>(address << 32), dtype, {length}};
}

TEST(Primitives, CompileCleanlyWithAndWithoutTma) {
  const auto sources =
      sources_of({{R"({"op":"scan","dtype":"i32"})", "h100"},
                  {R"({"op":"scan","dtype":"bf16","out_dtype":"f64","combine":"max"})", "a100"},
                  {R"({"op":"sort","dtype":"u32","value_dtype":"u32"})", "h100"},
                  {R"({"op":"sort","dtype":"f64","descending":true})", "a100"},
                  {R"({"op":"quantize","dtype":"bf16","scaling":"block"})", "h100"},
                  {R"({"op":"quantize","dtype":"f32","scaling":"row"})", "h100"},
                  {R"({"op":"quantize","dtype":"f16","scaling":"row","shape":[2,3]})", "a100"},
                  {R"({"op":"fill","dtype":"e4m3","pattern":"uniform"})", "a100"},
                  {R"({"op":"fill","dtype":"i128","pattern":"uniform"})", "h100"},
                  {R"({"op":"fill","dtype":"complex_f16","pattern":"normal"})", "sm_120"}});
  parallel_for(sources.size(), [&](size_t i) {
    const auto& [source, target] = sources[i];
    EXPECT_THAT(
        Nvrtc::get().compile(source, target).log,
        AllOf(testing::HasSubstr(" 0 bytes stack frame"), Not(testing::HasSubstr("warning"))))
        << source.name;
  });
}

TEST(Primitives, AScansStretchesHaveNoBankConflicts) {
  for (const scan::Shape& shape : scan::kShapes) {
    for (const DType dtype : {u8, bf16, i32, f64}) {
      const Distribution stretches = scan::stretches(shape, scan::Types({dtype}));
      const SharedAccess access =
          shared_access(stretches, {dtype, {Layout({1, stretches.extents()[0]}, {0, 1})}});
      EXPECT_EQ(access.vector * size_of(dtype), 16);
      EXPECT_EQ(access.bank_conflicts, 1);
    }
  }
}

TEST(Primitives, BadScansAreRefused) {
  const auto scanning = [](const Scan& problem, const ScanArgs& args) {
    return [=] { Runtime().scan(problem, args); };
  };
  const Tensor in = array_at(1, i32, 1 << 20);
  const Tensor out = array_at(2, i32, 1 << 20);
  EXPECT_THAT(scanning({}, {in, array_at(2, i32, 5)}), is_refused("one shape"));
  EXPECT_THAT(scanning({i32, i64}, {in, array_at(1, i64, 1 << 20)}), is_refused("out overlaps in"));
  EXPECT_THAT(scanning({}, {in, out, 0.5}), is_refused("initial is 0.5"));
  EXPECT_THAT(scanning({}, {in, out, 0, array_at(3, u8, 16)}), is_refused("workspace", "16 bytes"));
  EXPECT_THAT(scanning({}, {in, out, 0, array_at(2, u8, 1 << 20)}),
              is_refused("workspace overlaps out"));
  EXPECT_THAT(scanning({.split = 0}, {in, out}), is_refused("split is 0"));
  EXPECT_THAT(scanning({e4m3}, {in, out}), is_refused("dtype is e4m3"));
  EXPECT_THAT(scanning({.body = "return a;"}, {in, out}), is_refused("combine=custom"));
  EXPECT_NO_THROW(scanning({}, {array_at(0, i32, 0), array_at(0, i32, 0)})());
  EXPECT_THAT(
      [] {
        Runtime().explain(Problem(Scan{.combine = Scan::Operator::custom, .body = "\nreturn c;"}));
      },
      fails_with(ErrorCode::compile_failed, "body(2)"));
}

TEST(Primitives, ASortsWorkspaceIsEnoughForAShorterArray) {
  const auto plan = Runtime().plan(Sort{.dtype = u32, .max_key = 255});
  int64_t most = 0;
  for (int64_t length = 1; length < 1 << 25; length += 1 + length / 16) {
    const int64_t bytes = plan.workspace_bytes(
        {.keys = array_at(0, u32, length), .out_keys = array_at(1, u32, length)});
    EXPECT_GE(bytes, most) << length;
    most = std::max(most, bytes);
  }
}

TEST(Primitives, BadSortsAreRefused) {
  const auto sorting = [](const Sort& problem, const SortArgs& args) {
    return [=] { Runtime().sort(problem, args); };
  };
  const Tensor keys = array_at(1, u32, 1000);
  EXPECT_THAT(sorting({}, {keys}), is_refused("no output"));
  EXPECT_THAT(sorting({}, {keys, keys}), is_refused("out_keys overlaps keys"));
  EXPECT_THAT(sorting({}, {keys, array_at(2, u32, 999)}), is_refused("out_keys is [999]", "1000"));
  EXPECT_THAT(sorting({u32, u8}, {.keys = keys, .out_values = array_at(2, u8, 1000)}),
              is_refused("index is 999", "0 to 255"));
  EXPECT_THAT(sorting({}, {.keys = keys, .starts = array_at(2, i32, 9)}), is_refused("max_key"));
  EXPECT_THAT(sorting({.max_key = 9}, {.keys = keys, .starts = array_at(2, i32, 10)}),
              is_refused("starts", "11"));
  EXPECT_THAT(sorting({.dtype = f32, .max_key = 9}, {keys}), is_refused("integer keys"));
  EXPECT_THAT(sorting({.dtype = i8, .max_key = 128}, {keys}), is_refused("max_key is 128"));
}

TEST(Primitives, BadQuantisingIsRefused) {
  const auto quantizing = [](const Quantize& problem, const QuantizeArgs& args) {
    return [=] { Runtime().quantize(problem, args); };
  };
  const auto matrix = [](intptr_t address, DType dtype, int64_t rows, int64_t columns) {
    return Tensor(array_at(address, dtype, 0).data(), dtype, {rows, columns});
  };
  const Tensor in = matrix(1, bf16, 4, 300);
  const Tensor out = matrix(2, e4m3, 4, 300);
  const Tensor scales = matrix(3, f32, 4, 3);
  EXPECT_THAT(quantizing({e4m3}, {in, out, scales}), is_refused("dtype", "is e4m3"));
  EXPECT_THAT(quantizing({bf16, Scaling::tensor}, {in, out, scales}), is_refused("row or block"));
  EXPECT_THAT(quantizing({}, {array_at(1, bf16, 300), out, scales}), is_refused("in has rank 1"));
  EXPECT_THAT(quantizing({}, {in.transposed(), out, scales}), is_refused("in is", "stride of 1"));
  EXPECT_THAT(quantizing({}, {in, matrix(2, e5m2, 4, 300), scales}), is_refused("out is e5m2"));
  EXPECT_THAT(quantizing({}, {in, matrix(2, e4m3, 4, 301), scales}), is_refused("shape of in"));
  EXPECT_THAT(quantizing({}, {in, out, matrix(3, f32, 4, 2)}), is_refused("scales", "be [4, 3]"));
  EXPECT_THAT(quantizing({bf16, Scaling::row}, {in, out, scales}), is_refused("be [4, 1]"));
  EXPECT_THAT(quantizing({}, {in, matrix(1, e4m3, 4, 300), scales}), is_refused("out overlaps in"));
  EXPECT_THAT(quantizing({}, {in, out, Tensor(scales.data(), f32, {4, 3}, {1, 0})}),
              is_refused("scales", "overlap each other"));
  EXPECT_NO_THROW(
      quantizing({}, {matrix(0, bf16, 0, 9), matrix(0, e4m3, 0, 9), matrix(0, f32, 0, 1)})());
}

TEST(Primitives, TwoHundredAndFiftySixExpertsTakeOnePass) {
  for (const auto& [max_key, passes] : {std::pair{255, 1}, {256, 2}}) {
    EXPECT_THAT(Runtime().explain(Problem(Sort{.max_key = max_key})),
                testing::HasSubstr(fmt::format("\"passes\":{},", passes)));
  }
}

}  // namespace
}  // namespace tilejit
