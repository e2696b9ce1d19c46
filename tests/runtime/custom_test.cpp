// Users' kernels, as far as they go with no GPU.

#include <bit>
#include <fstream>

#include "tests/custom_kernels.hpp"
#include "tests/refusal.hpp"
#include "tilejit/tilejit.hpp"
#include "verify/scratch.hpp"

namespace tilejit {
namespace {

using Kind = Parameter::Kind;

class UsersCode : public testing::Test {
 protected:
  /// As a new process would.
  int64_t compiles(const Custom& kernel, const char* target = "h100") const {
    const Runtime runtime({.cache_dir = folder_.path() / "cache", .target = target});
    runtime.explain(Problem(kernel));
    return runtime.counters().compiles;
  }

  auto compiling(const Custom& kernel, const char* target = "h100") const {
    return [this, kernel, target] { compiles(kernel, target); };
  }

  std::filesystem::path write(const std::string& name, const std::string& text) const {
    const auto path = folder_.path() / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
    return path;
  }

  verify::ScratchFolder folder_;
};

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
