// What each release stored must open, whole, in every later one.

#include <gmock/gmock.h>
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "codegen/ops/table.hpp"
#include "runtime/engine.hpp"
#include "runtime/text_file.hpp"
#include "tests/files.hpp"
#include "verify/scratch.hpp"

namespace tilejit {
namespace {

class Release : public testing::TestWithParam<const char*> {
 protected:
  static std::filesystem::path stored(const char* name) {
    return std::filesystem::path(TILEJIT_TEST_DATA) / "releases" / GetParam() / name;
  }

  verify::ScratchFolder folder_;
  std::vector<std::string> warnings_;
  Engine engine_{{.cache_dir = folder_.path(),
                  .log =
                      [this](LogLevel level, std::string_view message) {
                        if (level == LogLevel::warning) warnings_.emplace_back(message);
                      },
                  .cache_layers = {stored("cache")},
                  .on_miss = OnMiss::fail}};
};

TEST_P(Release, ItsManifestIsReadAndWrittenUnchanged) {
  const Manifest manifest = Manifest::from_file(stored("manifest.json"));
  EXPECT_THAT(manifest.refused, testing::IsEmpty());
  EXPECT_GE(manifest.problems.size(), 18);
  EXPECT_EQ(manifest.json(), read_text_file(stored("manifest.json")));
}

TEST_P(Release, EachKernelOfItsCacheIsFoundByItsSource) {
  const auto entries = files_under(stored("cache"), ".entry");
  ASSERT_GE(entries.size(), 3);
  for (const std::filesystem::path& entry : entries) {
    const std::filesystem::path folder = entry.parent_path();
    const auto cubin = read_cubin(cache::Store(stored("cache")), {folder.filename(), entry.stem()});
    ASSERT_TRUE(cubin) << entry;
    if (!cubin) continue;
    const KernelSource source = {cubin->kernel, read_text_file(folder / "source.cu")};
    const Binary* binary = engine_.find(source, parse_target(cubin->architecture));
    ASSERT_NE(binary, nullptr) << entry;
    EXPECT_EQ(binary->cubin, cubin->bytes);
  }
}

TEST_P(Release, ItsTuningRecordsChooseTheSameKernels) {
  const Card card = {parse_target("sm_90a:114"), "Mock "};
  const std::string lines = read_text_file(stored("tuned.jsonl"));
  for (const llvm::StringRef line : llvm::split(llvm::StringRef(lines).trim(), '\n')) {
    const Json expected = parse_json(line.str());
    Json report;
    engine_.tuning().kernels_of(*read_op(expected["problem"]), card)->explain(report);
    EXPECT_EQ(report["tuned"], true) << expected;
    EXPECT_EQ(report["tile"], expected["tile"]);
    EXPECT_EQ(report["cluster"], expected["cluster"]);
  }
  EXPECT_THAT(warnings_, testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Each, Release, testing::Values("91010a8"));

}  // namespace
}  // namespace tilejit
