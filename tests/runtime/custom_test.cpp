// Users' kernels, as far as they go with no GPU.

#include <bit>

#include "tests/custom_kernels.hpp"
#include "tests/refusal.hpp"
#include "tests/runtime/users_code.hpp"

namespace tilejit {
namespace {

using Kind = Parameter::Kind;
using UsersCode = UsersCodeTest;

TEST_F(UsersCode, EveryHelperCompilesAndTheJsonFormIsTheSameKernel) {
  std::vector<Custom> kernels = {negate_slice(), square(Major::row), square(Major::column)};
  for (const SharedTile& tile : shared_tile_samples()) kernels.push_back(through_shared(tile));
  for (const Custom& kernel : kernels) {
    EXPECT_EQ(compiles(kernel), 1);
    EXPECT_EQ(Problem::from_json(Problem(kernel).json()).json(), Problem(kernel).json());
  }
  EXPECT_EQ(compiles(negate_slice(), "a100"), 1);
  EXPECT_THAT(compiling(square(Major::row), "a100"), is_refused("wgmma", "sm_80"));
}

TEST_F(UsersCode, TheKernelsOfTheGpuTestsCompile) {
  for (const ReductionCase& sample : reduction_samples())
    EXPECT_EQ(compiles(reductions(sample)), 1);
  for (const Custom& kernel : {reductions_of_other_types(), arithmetic_on("bf16"),
                               arithmetic_on("f16"), own_helpers(), stores_then_tma()})
    EXPECT_EQ(compiles(kernel), 1);
  EXPECT_EQ(compiles(reductions_of_other_types(), "a100"), 1);
}

TEST_F(UsersCode, SyncSharedNeedsNoTmaOrWgmma) {
  const SharedSpec padded = {SharedTile(DType::f32, parse_swizzled_layout("(32,32):(33,1)"))};
  for (const char* target : {"h100", "a100"}) {
    EXPECT_EQ(compiles({.name = "k", .tiles = {{"S", padded}}, .body = "sync_shared();"}, target),
              1);
    EXPECT_EQ(compiles({.name = "k", .body = "sync_shared();"}, target), 1);
  }
}

TEST_F(UsersCode, PlainSourceHasTheHelpersThatItsOptionsCallFor) {
  const auto with = [](const std::string& own, const std::string& statements) {
    return Custom{.name = "k",
                  .source = own + R"(extern "C" __global__ void k() {)" + statements + "}",
                  .shared_bytes = 4,
                  .overlap = true};
  };
  EXPECT_EQ(compiles(with("struct u32 {}; struct bf16 {}; constexpr int TJ_DEVICE = 0;",
                          "wait_for_previous_kernel(); let_next_kernel_start();"
                          "*own_shared_memory<int>() = 1;")),
            1);
  EXPECT_EQ(
      compiles(with("constexpr __device__ int wait_for_previous_kernel() { return 1; }"
                    "template <class T> constexpr __device__ T own_shared_memory() { return 2; }",
                    "static_assert(wait_for_previous_kernel() + own_shared_memory<int>() == 3);")),
      1);
}

TEST_F(UsersCode, ArithmeticAndReductionsHaveTheDocumentedTypes) {
  EXPECT_EQ(compiles(tile_kernel({{"T", coalesced({64}, 32, 2)}}, R"(
    #define HAS_TYPE(expression, Type) static_assert(is_same<decltype(expression), Type>)
    bf16 b{};
    f16 h{};
    f32 s = 0;
    HAS_TYPE(b + b, bf16); HAS_TYPE(h / h, f16); HAS_TYPE(-b, bf16); HAS_TYPE(+h, f16);
    HAS_TYPE(b * 2, bf16); HAS_TYPE(2ULL - h, f16); HAS_TYPE(b * h, f32); HAS_TYPE(s * b, f32);
    HAS_TYPE(h + 1.0, f64); HAS_TYPE(b *= 0.5, bf16&); HAS_TYPE(h -= b, f16&); HAS_TYPE(s += b, f32&);
    HAS_TYPE(b < h, bool); HAS_TYPE(0 == b, bool); HAS_TYPE(h >= 0.5, bool);
    static_assert(bf16{0x3f80}.bits == 0x3f80);
    HAS_TYPE(block_sum(T<e4m3>{}), f32); HAS_TYPE(block_max(T<f64>{}), f64);
    HAS_TYPE(block_sum(T<bool>{}), i32); HAS_TYPE(block_max(T<u128>{}), u128);
    HAS_TYPE(row_sum(T<bf16>{}), T<f32>); HAS_TYPE(row_max(T<u8>{}), T<i32>);
  )")),
            1);
}

TEST_F(UsersCode, AUsersOwnHelpersAreCalledInsteadOfOurs) {
  // Each of theirs gives a `Mine`, which none of ours does.
  const std::vector<std::pair<std::string, std::string>> samples = {
      {"__device__ Mine block_sum(const T<f32>&);", "block_sum(tile)"},
      {"template <class X> __device__ Mine block_sum(X);", "block_sum(tile)"},
      {"template <class X> __device__ Mine block_max(const X&, int = 0);", "block_max(tile)"},
      {"template <class X> __device__ Mine row_sum(X&&);", "row_sum(transposed(tile))"},
      {"template <class S, class V> __device__ Mine row_max(Registers<S, V>&);", "row_max(tile)"},
      {"__device__ Mine block_sum(f32, f32*);", "block_sum(1, tile.values)"},
      {"__device__ Mine block_sum(const T<f32>*);", "block_sum(&tile)"},
      {"__device__ Mine block_sum;", "block_sum"},
      {"struct block_max : Mine {};", "block_max()"},
      {"#define block_sum(x) Mine()", "block_sum(tile)"},
      {"__device__ Mine sync_shared();", "sync_shared()"},
      {"__device__ Mine sync_shared(u32);", "sync_shared(1)"},
      {"template <int N = 0> __device__ Mine sync_shared();", "sync_shared()"},
      {"__device__ Mine operator+(bf16, bf16);", "b + b"},
      {"__device__ Mine operator*(const bf16&, f32);", "b * 2"},
      {"__device__ Mine operator-(f16);", "-f16{}"},
      {"__device__ Mine operator<(bf16, bf16);", "b < b"},
      {"__device__ Mine operator+=(bf16&, f32);", "b += 0.5"},
      {"__device__ Mine operator+=(f32&, bf16);", "tile[0] += b"},
      {"template <class X> requires is_narrow<X> __device__ Mine operator/(X, X);", "b / b"},
      {"template <class X, class Y> requires is_narrow<X> __device__ Mine operator-(X, Y);",
       "b - 1"},
      {"struct Wide { __device__ Wide(bf16); }; __device__ Mine operator+(Wide, Wide);", "b + b"}};
  for (const auto& [declaration, use] : samples) {
    EXPECT_NO_THROW(compiles(
        {.name = "k",
         .tiles = {{"T", coalesced({4, 64}, 128, 2)}},
         .body = "T<f32> tile; bf16 b; static_assert(__is_base_of(Mine, decltype(" + use + ")));",
         .source = "struct Mine {};\n" + declaration}))
        << declaration;
  }
  EXPECT_EQ(
      compiles(
          {.name = "block_sum",
           .tiles = {{"row_sum", coalesced({64}, 32, 2)}},
           .constants = {{"row_max", 1}},
           .body = "row_sum<f32> tile; tile[0] = block_sum(tile) + block_max(tile) + row_max;"}),
      1);
}

TEST_F(UsersCode, AChangedHeaderIsAMissAndAMovedOneIsNot) {
  write("here/include/lib/outer.h", "#pragma once\n#include \"value.h\"\n#include <lib/outer.h>\n");
  write("here/include/lib/value.h", "constexpr int kValue = 1;");
  write("here/value.h", "constexpr int kOther = 2;");
  const std::string code =
      "#include <lib/outer.h>\n # include \"value.h\" // beside\n#if 0\n#include <absent>\n#endif\n"
      "struct u32 {}; extern \"C\" __global__ void k(int* p) { *p = kValue + kOther; }";
  const auto in = [&](const std::string& name) {
    return Custom{.name = "k",
                  .parameters = {{"p", Kind::pointer, DType::i32}},
                  .source_file = folder_.path() / name / "k.cu",
                  .include_dirs = {folder_.path() / name / "include"}};
  };
  write("here/k.cu", code);
  EXPECT_EQ(compiles(in("here")), 1);
  std::filesystem::rename(folder_.path() / "here", folder_.path() / "there");
  write("there/include/lib/value.h",
        "\xEF\xBB\xBF"
        "constexpr int kValue = 1;");
  EXPECT_EQ(compiles(in("there")), 0);
  write("there/include/lib/value.h", "constexpr int kValue = 3;");
  EXPECT_EQ(compiles(in("there")), 1);
  write("there/include/lib/value.h", "\r\n\r\nbroken");
  EXPECT_THAT(compiling(in("there")), fails_with(ErrorCode::compile_failed, "value.h (2)(3)"));
  EXPECT_THAT(compiling(in("here")), is_refused("source_file", "no such file"));
}

TEST_F(UsersCode, ACompileErrorPointsAtTheUsersOwnLine) {
  EXPECT_THAT(compiling({.name = "k", .body = "int a;\nb = a;"}),
              fails_with(ErrorCode::compile_failed, "body(2)"));
  EXPECT_THAT(compiling({.name = "k", .body_file = write("my \"k\"\n.cu", "\n\n\nb;")}),
              fails_with(ErrorCode::compile_failed, "my _k__.cu(4)", "\"b\" is undefined"));
}

TEST_F(UsersCode, PlainSourceMustMatchItsDeclaredParameters) {
  const auto with = [&](const std::string& signature) {
    return compiling({.name = "k",
                      .parameters = {{"p", Kind::pointer}, {"n", Kind::scalar, DType::i32}},
                      .source = signature + " {}"});
  };
  const std::string kernel = R"(extern "C" __global__ void k)";
  EXPECT_NO_THROW(with(kernel + "(const float* __restrict__, unsigned)")());
  EXPECT_THAT(with(kernel + "(float*)"), fails_with(ErrorCode::compile_failed, "the 2 parameters"));
  EXPECT_THAT(with(kernel + "(float*, float)"),
              fails_with(ErrorCode::compile_failed, "parameter 2 is declared as i32 n"));
  EXPECT_THAT(with(kernel + "(long, int)"), fails_with(ErrorCode::compile_failed, "parameter 1"));
  EXPECT_THAT(with("__global__ void k(float*, int)"),
              fails_with(ErrorCode::compile_failed, "extern \"C\""));
}

TEST_F(UsersCode, TooMuchSharedMemoryIsRefused) {
  Custom kernel = {.name = "k",
                   .tiles = {{"A", SharedSpec{SharedTile::swizzled(DType::f32, {128, 128}), 3}}},
                   .body = ";"};
  EXPECT_EQ(compiles(kernel), 1);
  EXPECT_THAT(compiling(kernel, "a100"), is_refused("196608 bytes", "166912"));
  kernel.body = "__shared__ volatile char own[40000]; own[threadIdx.x] = A{}(0, 0);";
  EXPECT_THAT(compiling(kernel), is_refused("static", "196608", "232448"));
}

TEST_F(UsersCode, BadSpecsAreRefusedByName) {
  const auto reading = [](const std::string& rest) {
    return [=] { Problem::from_json(R"({"op":"custom","name":"k","body":";",)" + rest + "}"); };
  };
  EXPECT_THAT(compiling({.name = "k() {} int x", .body = ";"}), is_refused("name", "identifier"));
  EXPECT_THAT(compiling({.name = "k"}), is_refused("no code"));
  EXPECT_THAT(reading(R"("constants":{"a;":1})"), is_refused("\"a;\"", "identifier"));
  EXPECT_THAT(reading(R"("constants":{"a":"1;"})"), is_refused("constant \"a\"", "number"));
  EXPECT_THAT(reading(R"("tiles":{"T":{"coalesced":[512],"threads":256}})"),
              is_refused("tile T", "256 threads"));
  EXPECT_THAT(reading(R"("tiles":{"T":{"slice":"T","begin":[0],"end":[1]}})"),
              is_refused("tile T", "whole register tile"));
  EXPECT_THAT(reading(R"("tiles":{"A":{"shared":[32,64],"dtype":"f16"},"S":{"wgmma":["A","A"]}})"),
              is_refused("tile S", "multiple of 64"));
  EXPECT_THAT(
      reading(
          R"("tiles":{"A":{"shared":[512,64],"dtype":"f16"}},"parameters":[{"name":"a","kind":"tma_load","tile":"A"}])"),
      is_refused("parameter a", "512", "256"));
  EXPECT_THAT(reading(R"("parameters":[{"name":"a","kind":"matrx","dtype":"f16"}])"),
              is_refused("kind", "matrix"));
}

TEST_F(UsersCode, AWrongCallIsRefusedBeforeLaunch) {
  const auto plan =
      Runtime().plan(Custom{.name = "k",
                            .tiles = {{"A", SharedSpec{SharedTile::swizzled(DType::f16, {8, 64})}}},
                            .parameters = {{.name = "x", .kind = Kind::tma_store, .tile = "A"},
                                           {"n", Kind::scalar, DType::u8}},
                            .body = ";"});
  const auto calling = [&](const std::vector<Operand>& operands) {
    return [=] { plan.run(operands); };
  };
  const auto x = [](DType dtype, int64_t columns, int64_t pitch) {
    return Operand{"x", Tensor(std::bit_cast<void*>(1L << 20), dtype, {8, columns}, {pitch, 1})};
  };
  const Operand good = x(DType::f16, 64, 64);
  const Operand grid = {"grid_x", 1};
  EXPECT_NO_THROW(calling({{"grid_x", 0}, good, {"n", 255}})());
  EXPECT_THAT(calling({grid, good}), is_refused("n is missing"));
  EXPECT_THAT(calling({good, {"n", 1}}), is_refused("grid_x is missing"));
  EXPECT_THAT(calling({grid, good, {"n", 1}, {"m", 1}}), is_refused("no operand \"m\""));
  EXPECT_THAT(calling({grid, good, {"n", 256}}), is_refused("n is 256", "0 to 255"));
  EXPECT_THAT(calling({grid, good, {"n", 1.5}}), is_refused("n is 1.5", "whole number"));
  EXPECT_THAT(calling({grid, {"x", 1}, {"n", 1}}), is_refused("x is a number"));
  EXPECT_THAT(calling({grid, x(DType::bf16, 64, 64), {"n", 1}}), is_refused("x is bf16", "f16"));
  EXPECT_THAT(calling({grid, x(DType::f16, 64, 65), {"n", 1}}),
              is_refused("x: ", "multiple of 16"));
  EXPECT_THAT(calling({grid, x(DType::f16, 63, 64), {"n", 1}}),
              is_refused("x: ", "past each line's end"));
}

}  // namespace
}  // namespace tilejit
