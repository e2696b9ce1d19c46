#include "runtime/engine.hpp"

#include <fstream>

#include <gmock/gmock.h>

#include "cache/files.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/parallel.hpp"
#include "tests/files.hpp"
#include "tests/refusal.hpp"
#include "tests/tiny_kernel.hpp"
#include "verify/scratch.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;

class Cubins : public testing::Test {
 protected:
  /// As a new process would.
  bool compiles(const KernelSource& source, const Target& target = kDefaultTarget) {
    return Engine({.cache_dir = folder_.path()}).fetch(source, target).was_compiled;
  }

  verify::ScratchFolder folder_;
};

TEST_F(Cubins, AreFiledBySourceAndArchitecture) {
  EXPECT_TRUE(compiles(tiny_kernel()));
  EXPECT_FALSE(compiles(tiny_kernel()));
  EXPECT_FALSE(compiles(tiny_kernel(), parse_target("h20")));
  EXPECT_TRUE(compiles(tiny_kernel(2)));
  EXPECT_TRUE(compiles(tiny_kernel(), parse_target("a100")));
}

TEST_F(Cubins, TwoKernelsOfOneSourceAreTwo) {
  const std::string text =
      R"(extern "C" __global__ void first() {} extern "C" __global__ void second() {})";
  Engine engine({.cache_dir = folder_.path()});
  for (const char* name : {"first", "second"})
    EXPECT_EQ(engine.fetch({name, text}, kDefaultTarget).binary->name, name);
  EXPECT_EQ(engine.fetch({"first", text, 1024}, kDefaultTarget).binary->max_shared_bytes, 1024);
  EXPECT_EQ(engine.counters().compiles, 2);
  EXPECT_THAT([&] { engine.fetch({"third", text}, kDefaultTarget); },
              fails_with(ErrorCode::compile_failed, "third"));

  Engine serving({.cache_dir = folder_.path(), .on_miss = OnMiss::fail});
  EXPECT_EQ(serving.find({"third", text}, kDefaultTarget), nullptr);
  ASSERT_NE(serving.find({"second", text}, kDefaultTarget), nullptr);
  EXPECT_FALSE(compiles({"second", text}));
}

TEST_F(Cubins, AnEntryThatWasFiledWithoutItsNameServesThatKernelAlone) {
  const Nvrtc& nvrtc = Nvrtc::get();
  const Compiler compiler = {nvrtc.version(), nvrtc.build_id(), nvrtc.options(kDefaultTarget)};
  const KernelSource source = {"tiny",
                               tiny_kernel().text + R"(extern "C" __global__ void other() {})"};
  const Cubin cubin = {"tiny", "sm_90a", nvrtc.version(), 8,
                       nvrtc.compile(source, kDefaultTarget).cubin};
  ASSERT_FALSE(cache::Store(folder_.path())
                   .write({input_key(source, kDefaultTarget), nameless_tool_key(compiler)},
                          entry_of(cubin, compiler), source.text));
  EXPECT_FALSE(compiles(source));
  EXPECT_TRUE(compiles({"other", source.text}));
}

TEST_F(Cubins, AreFiledByHeadersAndCompiler) {
  KernelSource source = tiny_kernel();
  source.headers = {{"a.cuh", "// one"}};
  EXPECT_TRUE(compiles(source));
  source.headers = {{"a.cuh", "// two"}};
  EXPECT_TRUE(compiles(source));
  const std::string tool = tool_key({13000, "ab", {"-a"}}, "k");
  EXPECT_NE(tool_key({13010, "ab", {"-a"}}, "k"), tool);
  EXPECT_NE(tool_key({13000, "cd", {"-a"}}, "k"), tool);
  EXPECT_NE(tool_key({13000, "ab", {"-b"}}, "k"), tool);
}

TEST_F(Cubins, ADamagedEntryIsRebuilt) {
  compiles(tiny_kernel());
  const fs::path file = files_under(folder_.path(), ".entry").at(0);
  const cache::Key key = {file.parent_path().filename(), file.stem()};
  const std::string whole = cache::read_file(file, 1 << 20).value_or("");
  std::string flipped = whole;
  flipped.at(whole.size() / 2) ^= 4;
  std::vector<std::string> damaged = {"", whole.substr(0, whole.size() - 1), flipped};
  for (const char* note :
       {"", "{", "[]", "{}", R"({"kernel":"k","architecture":"a","nvrtc":"13","registers":8})"}) {
    damaged.push_back(cache::encode(key, {note, "\177ELF"}));
  }
  for (const std::string& bytes : damaged) {
    std::ofstream(file, std::ios::binary) << bytes;
    Engine serving({.cache_dir = folder_.path(), .on_miss = OnMiss::fail});
    EXPECT_EQ(serving.find(tiny_kernel(), kDefaultTarget), nullptr);
    EXPECT_TRUE(compiles(tiny_kernel()));
    EXPECT_FALSE(compiles(tiny_kernel()));
  }
}

TEST_F(Cubins, FindNeverCompilesAndFetchAlwaysMay) {
  for (const OnMiss policy : {OnMiss::compile, OnMiss::fail}) {
    const KernelSource source = tiny_kernel(static_cast<int>(policy));
    Engine engine({.cache_dir = folder_.path(), .on_miss = policy});
    EXPECT_EQ(engine.may_compile(), policy == OnMiss::compile);
    EXPECT_EQ(engine.find(source, kDefaultTarget), nullptr);
    const Binary* binary = engine.fetch(source, kDefaultTarget).binary;
    EXPECT_EQ(engine.find(source, kDefaultTarget), binary);
    EXPECT_EQ(engine.counters().compiles, 1);
    EXPECT_EQ(engine.counters().hits, 0);
  }
}

TEST_F(Cubins, ALayerServesAndIsNeverWritten) {
  compiles(tiny_kernel());
  const auto files = files_under(folder_.path());
  const fs::path entry = files_under(folder_.path(), ".entry").at(0);
  const auto long_ago = fs::last_write_time(entry) - std::chrono::hours(1);
  fs::last_write_time(entry, long_ago);

  const verify::ScratchFolder top;
  Engine engine({.cache_dir = top.path(), .cache_layers = {folder_.path()}, .max_cache_bytes = 1});
  EXPECT_FALSE(engine.fetch(tiny_kernel(), kDefaultTarget).was_compiled);
  EXPECT_TRUE(engine.fetch(tiny_kernel(2), kDefaultTarget).was_compiled);
  EXPECT_EQ(files_under(folder_.path()), files);
  EXPECT_TRUE(fs::last_write_time(entry) == long_ago);
}

TEST_F(Cubins, TheLimitRemovesTheLeastRecentlyUsed) {
  compiles(tiny_kernel(1));
  compiles(tiny_kernel(2));
  for (const fs::path& entry : files_under(folder_.path(), ".entry")) {
    fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(1));
  }
  ASSERT_FALSE(compiles(tiny_kernel(1)));
  const int64_t two = cache::survey(folder_.path()).bytes();
  Engine({.cache_dir = folder_.path(), .max_cache_bytes = two * 5 / 4})
      .fetch(tiny_kernel(3), kDefaultTarget);
  EXPECT_FALSE(compiles(tiny_kernel(1)));
  EXPECT_FALSE(compiles(tiny_kernel(3)));
  EXPECT_TRUE(compiles(tiny_kernel(2)));
}

TEST_F(Cubins, ALimitTooSmallForTheWorkCostsOneWarning) {
  std::vector<std::string> warnings;
  Engine engine({.cache_dir = folder_.path(),
                 .log =
                     [&](LogLevel level, std::string_view message) {
                       if (level == LogLevel::warning) warnings.emplace_back(message);
                     },
                 .max_cache_bytes = 100});
  for (const int value : {1, 2, 3}) engine.fetch(tiny_kernel(value), kDefaultTarget);
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("raise TILEJIT_CACHE_MAX_SIZE")));
}

TEST(CacheSize, IsReadAsPeopleWriteIt) {
  EXPECT_EQ(parse_size("size", "4096"), 4096);
  EXPECT_EQ(parse_size("size", "500M"), 500 << 20);
  EXPECT_EQ(parse_size("size", " 1 g\r"), 1 << 30);
  EXPECT_EQ(parse_size("size", "1.5GiB"), 3 << 29);
  EXPECT_EQ(parse_size("size", "2GB"), 2'000'000'000);
  for (const char* text :
       {"", "G", "-1G", "1X", "1.5", "1,5G", "nan", "inf", "1e3", "1GG", "9999999999T"}) {
    EXPECT_THAT([&] { parse_size("size", text); }, is_refused("size is", text));
  }
}

TEST_F(Cubins, ThreadsShareOneCompile) {
  Engine engine({.cache_dir = folder_.path()});
  parallel_for(8, [&](size_t) { engine.fetch(tiny_kernel(), kDefaultTarget); });
  EXPECT_EQ(engine.counters().compiles, 1);
}

TEST_F(Cubins, AFolderThatCannotBeWrittenCostsOneWarning) {
  std::ofstream(folder_.path() / "file") << "not a folder";
  std::vector<std::string> warnings;
  Engine engine({.cache_dir = folder_.path() / "file" / "cache",
                 .log = [&](LogLevel level, std::string_view message) {
                   if (level == LogLevel::warning) warnings.emplace_back(message);
                 }});
  for (const int value : {1, 2, 1}) {
    EXPECT_TRUE(
        engine.fetch(tiny_kernel(value), kDefaultTarget).binary->cubin.starts_with("\177ELF"));
  }
  EXPECT_EQ(engine.counters().compiles, 2);
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("kept in memory")));
}

}  // namespace
}  // namespace tilejit
