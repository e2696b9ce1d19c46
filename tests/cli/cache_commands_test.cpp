#include "tests/cli/command.hpp"
#include "tests/files.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class CacheCommand : public Command {
 protected:
  void warm(const std::string& target) const {
    ASSERT_EQ(tilejit("explain gemm m=1 n=8 k=9 dtype=bf16 --target " + target).status, 0);
  }

  fs::path cache_ = folder_.path() / "cache";
};

TEST_F(CacheCommand, ListsVerifiesPrunesAndClears) {
  warm("a100");
  const fs::path older = files_under(cache_, ".entry").at(0);
  fs::last_write_time(older, fs::last_write_time(older) - std::chrono::hours(1));
  warm("h100");
  fs::create_directories(cache_ / "v2");
  std::ofstream(cache_ / "v2/future") << "of a later release";

  const Outcome listed = tilejit("cache ls --json", "TILEJIT_NVRTC=absent");
  EXPECT_EQ(listed.json()["entries"], 2);
  EXPECT_THAT(listed.err, HasSubstr("left v2 alone"));
  EXPECT_THAT(tilejit("cache ls").out, HasSubstr("sm_80"));
  EXPECT_EQ(tilejit("cache verify").status, 0);

  EXPECT_EQ(tilejit("cache prune --max-size 1G --json").json()["removed"], 0);
  const int bytes = listed.json()["bytes"];
  EXPECT_EQ(tilejit("cache prune --json --max-size " + std::to_string(bytes - 1)).json()["removed"],
            1);
  EXPECT_FALSE(fs::exists(older.parent_path()));

  const fs::path newer = files_under(cache_, ".entry").at(0);
  fs::resize_file(newer, 500);
  const Outcome verified = tilejit("cache verify");
  EXPECT_EQ(verified.status, 1);
  EXPECT_THAT(verified.out, HasSubstr(newer.filename().string()));
  EXPECT_THAT(tilejit("cache ls").out, HasSubstr("(damaged)"));

  EXPECT_EQ(tilejit("cache clear --json").json()["removed"], 1);
  EXPECT_THAT(files_under(cache_), testing::ElementsAre(cache_ / "v2/future"));
}

TEST_F(CacheCommand, AMissingFolderIsEmptyButFailsVerification) {
  for (const std::string command : {"ls", "verify", "prune", "clear"}) {
    const Outcome outcome = tilejit("cache " + command);
    EXPECT_EQ(outcome.status, command == "verify" ? 1 : 0);
    EXPECT_THAT(outcome.err, HasSubstr("does not exist"));
  }
  EXPECT_FALSE(fs::exists(cache_));
}

TEST_F(CacheCommand, VerifyFollowsEveryLinkThatALookupDoesAndClearFollowsNone) {
  const fs::path released = TILEJIT_TEST_DATA "/releases/91010a8/cache";
  const fs::path entry = files_under(released, ".entry").at(0).lexically_relative(released);
  const fs::path moved = folder_.path() / "moved";
  for (const fs::path& link : {fs::path("v1"), entry.parent_path(), entry}) {
    SCOPED_TRACE(link);
    fs::remove_all(cache_);
    fs::copy(released, cache_, fs::copy_options::recursive);
    fs::rename(cache_ / link, moved);
    fs::create_symlink(moved, cache_ / link);
    EXPECT_EQ(tilejit("cache verify --json").json()["entries"], 3);
    EXPECT_EQ(tilejit("cache ls --json").json()["entries"], 3);

    EXPECT_THAT(tilejit("cache clear").err, HasSubstr(link.string() + " alone: it is a symbolic"));
    EXPECT_EQ(tilejit("cache verify").status, 0);

    fs::resize_file(cache_ / entry, 500);
    const Outcome damaged = tilejit("cache verify");
    EXPECT_EQ(damaged.status, 1);
    EXPECT_THAT(damaged.out, HasSubstr(entry.string()));

    fs::remove_all(moved);
    const Outcome dangling = tilejit("cache verify");
    EXPECT_EQ(dangling.status, 1);
    EXPECT_THAT(dangling.out + dangling.err, HasSubstr(link.string()));
  }
}

TEST_F(CacheCommand, RefusesBadCalls) {
  EXPECT_EQ(tilejit("cache").status, 2);
  const Outcome outcome = tilejit("cache prune --max-size lots");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("--max-size is \"lots\""));
  EXPECT_THAT(tilejit("cache verify --cache-dir stdout").err, HasSubstr("Not a directory"));
}

}  // namespace
}  // namespace tilejit
