// A user's kernel sees the files that a C++ compiler would, and is filed under their contents.

#include <fmt/format.h>

#include "tests/refusal.hpp"
#include "tests/runtime/users_code.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;

class Includes : public UsersCodeTest {
 protected:
  fs::path path(const std::string& name) const { return folder_.path() / name; }

  /// A kernel whose source is src/k.cu, with the include folders one and two.
  Custom with(const std::string& code) const {
    return {.name = "k",
            .source_file = write("src/k.cu", code + "\nextern \"C\" __global__ void k() {}"),
            .include_dirs = {path("one"), path("two")}};
  }

  /// Checks that `code` takes the macro V from this header, as it is now and after it changes.
  void expect_follows(const std::string& code, const std::string& header) const {
    SCOPED_TRACE(code);
    const Custom kernel = with(code + "\nstatic_assert(V == 1);");
    write(header, "#define V 1");
    EXPECT_NO_THROW(compiles(kernel));
    EXPECT_EQ(compiles(kernel), 0);
    write(header, "#define V 2");
    EXPECT_THAT(compiling(kernel), fails_with(ErrorCode::compile_failed, "static assertion"));
  }
};

TEST_F(Includes, AnAbsoluteNameIsFollowed) {
  const std::string name = path("far/v.h");
  expect_follows("#include \"" + name + '"', "far/v.h");
  expect_follows("#include <" + name + '>', "far/v.h");

  const Custom text = {.name = "k", .body = "#include \"" + name + "\"\nstatic_assert(V == 2);"};
  EXPECT_EQ(compiles(text), 1);
  write("far/v.h", "#define V 3");
  EXPECT_THAT(compiling(text), fails_with(ErrorCode::compile_failed, "body(2)"));
  fs::remove(name);
  EXPECT_THAT(compiling(text), fails_with(ErrorCode::compile_failed, "body(1)", "far/v.h"));
}

TEST_F(Includes, AScansOperatorIsFiledUnderItsHeadersToo) {
  const std::string name = write("v.h", "#define V 1");
  const Problem scan(
      Scan{.dtype = DType::i32,
           .combine = Scan::Operator::custom,
           .body = "#include \"" + name + "\"\nstatic_assert(V == 1);\nreturn a ^ b;"});
  const Runtime runtime({.cache_dir = path("cache"), .target = "h100"});
  EXPECT_NO_THROW(runtime.explain(scan));
  write("v.h", "#define V 2");
  EXPECT_THAT([&] { runtime.explain(scan); },
              fails_with(ErrorCode::compile_failed, "static assertion", "body(2)"));
}

TEST_F(Includes, ADirectiveIsFoundHoweverItIsWritten) {
  for (const char* code : {
           "/* c */ #include \"v.h\"",
           "/* c\n */ # /* c\n */ include /* c\n */ \"v.h\" /* c\n */",
           "#inc\\\nlude \"v\\\n.h\"",
           "\\\n#\\\r\ninclude\"v.h\"// c\r",
           "%:include \"v.h\"",
           "\xEF\xBB\xBF\f\t#include \"v.h\"",
           "#\n#include \"v.h\"",
           "// /*\n#include \"v.h\"",
           "#define A \"\\\"/*\"\n#include \"v.h\"",
           "#define A '\"' /* \" */ 1'0 '/*'\n#include \"v.h\"",
           "#define A R\"x(\" )\" /*)x\"\n#include \"v.h\"",
           "#if 0\ndon't /*\n#endif\n#include \"v.h\"",
       }) {
    expect_follows(code, "src/v.h");
  }
  expect_follows("#include <a//v.h>", "one/a/v.h");
}

TEST_F(Includes, CodeGivenAsTextMayHaveAByteOrderMarkAndCrLf) {
  write("one/v.h", "#define V 1");
  EXPECT_EQ(
      compiles({.name = "k",
                .body = "\xEF\xBB\xBF#include \\\r\n<v.h>\r\nstatic_assert(V * __LINE__ == 3);",
                .include_dirs = {path("one")}}),
      1);
}

TEST_F(Includes, WhatOnlyLooksLikeADirectiveIsLeftAlone) {
  write("src/v.h", "one");
  const Custom kernel = with(
      "/*\n#include \"v.h\"\n*/\n// \\\n#include \"v.h\"\n#define A \\\n include \"v.h\"\n"
      "static_assert(sizeof(R\"(\n#include \"v.h\"\n)\") == 17);\n"
      "static_assert(sizeof(\"__has_include(<v.h>)\") == 21);");
  EXPECT_EQ(compiles(kernel), 1);
  write("src/v.h", "two");
  EXPECT_EQ(compiles(kernel), 0);
}

TEST_F(Includes, FoldersAreSearchedInACompilersOrder) {
  expect_follows("#include \"v.h\"", "two/v.h");
  expect_follows("#include \"v.h\"", "one/v.h");
  expect_follows("#include \"v.h\"", "src/v.h");
  expect_follows("#include <v.h>", "one/v.h");
  write("one/v.h", "#if __has_include_next(<v.h>)\n#include_next <v.h>\n#endif");
  expect_follows("#include <v.h>", "two/v.h");
  fs::create_directories(path("src/w.h"));
  expect_follows("#include \"w.h\"", "two/w.h");
}

TEST_F(Includes, OneSpellingMeansEachFoldersOwnFile) {
  for (const std::string name : {"a", "b"}) {
    write("src/" + name + "/outer.h", "#pragma once\n#include \"./v.h\"");
    write("src/" + name + "/v.h", "#pragma once\nconstexpr int " + name + " = 1;");
  }
  const Custom kernel =
      with("#include \"a/outer.h\"\n#include \"b/outer.h\"\nstatic_assert(a == b);");
  EXPECT_EQ(compiles(kernel), 1);
  fs::remove(path("src/b/v.h"));
  EXPECT_THAT(compiling(kernel),
              fails_with(ErrorCode::compile_failed, "outer.h (2)(2)", "could not open", "./v.h"));
}

TEST_F(Includes, SymbolicLinksLeadWhereTheFileSystemSays) {
  write("src/v.h", "#error the wrong file");
  write("far/deep/up.h", "#include \"../v.h\"");
  fs::create_directory_symlink("../far/deep", path("src/link"));
  expect_follows("#include \"link/../v.h\"", "far/v.h");
  expect_follows("#include \"link/up.h\"", "far/v.h");
  EXPECT_THAT(compiling(with("#include \"absent/../v.h\"")),
              fails_with(ErrorCode::compile_failed, "could not open"));

  // A linked file's own includes are looked for beside the link.
  write("far/deep/near.h", "#include \"w.h\"");
  write("far/deep/w.h", "#undef V");
  fs::create_symlink("../far/deep/near.h", path("src/near.h"));
  expect_follows("#include \"link/near.h\"\n#include \"near.h\"", "src/w.h");
}

TEST_F(Includes, OneFileIsOneHeaderUnderEverySpelling) {
  write("one/empty.h", "");
  write("src/empty.h", "");
  fs::create_symlink("../one/v.h", path("src/alias.h"));
  fs::create_directory_symlink("../one", path("src/link"));
  fs::create_hard_link(write("one/v.h", ""), path("src/hard.h"));
  for (const std::string once :
       {"#pragma once", "# pragma /**/ on\\\nce // c", "_Pragma(\"once\")"}) {
    write("one/v.h", once + "\nconstexpr int V = 1;");
    compiles(with("#include <v.h>\n#include <v.h>"));
    for (const std::string& name :
         std::vector<std::string>{"alias.h", "link/v.h", "../one/./v.h", "hard.h", path("one/v.h")})
      EXPECT_EQ(compiles(with("#include \"v.h\"\n#include \"" + name + '"')), 0) << name;

    write("one/v.h", once + "\n#include \"empty.h\"\nconstexpr int V = 1;");
    EXPECT_NO_THROW(compiles(with("#include \"alias.h\"\n#include <v.h>")));
  }
}

TEST_F(Includes, CyclesEndAsTheyDoInACompiler) {
  write("src/a.h", "#pragma once\n#include \"loop/b.h\"\nconstexpr int a = 1;");
  fs::create_directory_symlink(".", path("src/loop"));
  write("src/b.h", "#ifndef B\n#define B\n#include \"loop/a.h\"\n#include \"k.cu\"\n#endif");
  EXPECT_EQ(compiles(with("#pragma once\n#include \"a.h\"\nstatic_assert(a * __LINE__ == 3);")), 1);
  write("src/a.h", "#include \"loop/a.h\"");
  EXPECT_THAT(compiling(with("#include \"a.h\"")), fails_with(ErrorCode::compile_failed, "a.h(1)"));
}

TEST_F(Includes, HasIncludeAnswersForTheFilesThatThereAre) {
  int count = 0;
  for (const std::string test :
       {"#if __has_include(\"{}\")", "#if 0\n#elif __has_include /**/ ( <{}> )",
        "#if __has_\\\ninclude(\\\n<{}>)",
        "#if defined(__has_include) && defined __has_include && __has_include(\"{1}\")",
        "#define HAS __has_include(<{}>)\n#if HAS",
        "#ifdef __has_include\n#define HAS(x) __has_include(x)\n#endif\n#if HAS(<{}>)"}) {
    const std::string name = fmt::format("{}.bin", ++count);
    const Custom kernel = with(fmt::format(fmt::runtime(test), name, path("one/" + name).string()) +
                               "\n#error it is there\n#endif");
    EXPECT_EQ(compiles(kernel), 1) << test;
    write("one/" + name, std::string(1, '\0'));
    EXPECT_THAT(compiling(kernel), fails_with(ErrorCode::compile_failed, "it is there")) << test;
  }
}

TEST_F(Includes, ANameFromAMacroIsAnErrorOnlyIfItIsReached) {
  const std::string define = "#define NAME \"" + write("src/v.h", "").string() + "\"\n";
  for (const std::string use : {"#include NAME", "#if __has_include(NAME)\n#endif"}) {
    EXPECT_THAT(compiling(with(define + use)),
                fails_with(ErrorCode::compile_failed, "k.cu(2)", "from", "macro"));
    EXPECT_NO_THROW(compiles(with(fmt::format("{}#if 0\n{}\n#endif", define, use))));
  }
  EXPECT_THAT(compiling(with(define + "#define HAS(x) __has_include(x)\n#if HAS(NAME)\n#endif")),
              fails_with(ErrorCode::compile_failed, "k.cu(3)"));
}

TEST_F(Includes, LinesKeepTheirNumbers) {
  write("src/v.h", "#pragma \\\nonce\n#if __has_include(<a\\\nb>)\n#endif\nbroken");
  EXPECT_THAT(compiling(with("#include /*\n*/ \"v\\\n.h\"\n;alsobroken;")),
              fails_with(ErrorCode::compile_failed, "v.h(6)", "k.cu(4)"));
}

TEST_F(Includes, AWarmedKernelServesFromAnotherFolderWithCompilingOff) {
  write("src/a/v.h", "#pragma once\n#if __has_include(\"../k.cu\")\n#include \"../k.cu\"\n#endif");
  Custom kernel = with("#pragma once\n#include \"a/v.h\"\n#if 0\n#include \"absent.h\"\n#endif");
  EXPECT_EQ(compiles(kernel), 1);
  fs::copy(path("src"), path("moved"), fs::copy_options::recursive);
  kernel.source_file = path("moved/k.cu");
  const Runtime runtime({.cache_dir = path("cache"), .target = "h100", .on_miss = OnMiss::fail});
  runtime.explain(Problem(kernel));
  EXPECT_EQ(runtime.counters().hits, 1);
}

TEST_F(Includes, TooManyFilesAreRefused) {
  std::string code;
  for (int i = 0; i <= 4096; ++i) {
    write(fmt::format("src/{}.h", i), "");
    code += fmt::format("#include \"{}.h\"\n", i);
  }
  EXPECT_THAT(compiling(with(code)), is_refused("over 4096 files"));
}

}  // namespace
}  // namespace tilejit
