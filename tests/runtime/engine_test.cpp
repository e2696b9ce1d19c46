#include "runtime/engine.hpp"

#include <fstream>

#include <gmock/gmock.h>

#include "bench/harness/scratch.hpp"
#include "runtime/parallel.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;

KernelSource tiny_kernel(int value = 1) {
  return {"tiny",
          "extern \"C\" __global__ void tiny(int* p) { *p = " + std::to_string(value) + "; }"};
}

class Cubins : public testing::Test {
 protected:
  /// As a new process would.
  bool compiles(const KernelSource& source, const Target& target = kDefaultTarget) {
    return Engine({.cache_dir = folder_.path()}).fetch(source, target).was_compiled;
  }

  harness::ScratchFolder folder_;
};

TEST_F(Cubins, AreFiledBySourceAndArchitecture) {
  EXPECT_TRUE(compiles(tiny_kernel()));
  EXPECT_FALSE(compiles(tiny_kernel()));
  EXPECT_FALSE(compiles(tiny_kernel(), parse_target("h20")));
  EXPECT_TRUE(compiles(tiny_kernel(2)));
  EXPECT_TRUE(compiles(tiny_kernel(), parse_target("a100")));
}

TEST_F(Cubins, ADamagedEntryIsRebuilt) {
  compiles(tiny_kernel());
  for (const auto& file : fs::recursive_directory_iterator(folder_.path())) {
    if (file.path().extension() == ".entry") fs::resize_file(file, file.file_size() - 1);
  }
  EXPECT_TRUE(compiles(tiny_kernel()));
  EXPECT_FALSE(compiles(tiny_kernel()));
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
