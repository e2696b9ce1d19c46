#include "cache/user_file.hpp"

#include <sys/stat.h>

#include <gmock/gmock.h>

#include "cache/files.hpp"
#include "tests/files.hpp"
#include "verify/scratch.hpp"

namespace tilejit::cache {
namespace {

namespace fs = std::filesystem;

class UserFile : public testing::Test {
 protected:
  fs::path at(const char* name) const { return folder_.path() / name; }

  std::error_code rewrite(const char* name, const char* text) const {
    return rewrite_user_file(at(name), [&] { return text; });
  }

  verify::ScratchFolder folder_;
};

TEST_F(UserFile, KeepsItsMode) {
  ASSERT_FALSE(rewrite("file", "old"));
  for (const auto mode : {fs::perms{0600}, fs::perms{0666}, fs::perms{0444}}) {
    fs::permissions(at("file"), mode);
    ASSERT_FALSE(rewrite("file", "new"));
    EXPECT_EQ(fs::status(at("file")).permissions(), mode);
  }
  EXPECT_EQ(read_file(at("file"), 9), "new");
}

TEST_F(UserFile, IsCreatedAndLockedAtTheEndOfItsLinks) {
  fs::create_directory(at("links"));
  fs::create_symlink("links/second", at("first"));
  fs::create_symlink("../new/file", at("links/second"));
  ASSERT_FALSE(rewrite_user_file(at("first"), [&] {
    EXPECT_TRUE(fs::exists(at("new/file.lock")));
    return "text";
  }));
  EXPECT_EQ(read_file(at("new/file"), 9), "text");
  EXPECT_TRUE(fs::is_symlink(at("first")) && fs::is_symlink(at("links/second")));
  EXPECT_THAT(files_under(folder_.path()), testing::SizeIs(3));
}

TEST_F(UserFile, NothingButARegularFileIsReplaced) {
  ASSERT_EQ(mkfifo(at("pipe").c_str(), S_IRWXU), 0);
  fs::create_directory(at("folder"));
  fs::create_symlink("loop", at("loop"));
  EXPECT_EQ(rewrite("pipe", ""), std::errc::operation_not_supported);
  EXPECT_EQ(rewrite("folder", ""), std::errc::is_a_directory);
  EXPECT_EQ(rewrite("loop", ""), std::errc::too_many_symbolic_link_levels);
  EXPECT_TRUE(fs::is_fifo(at("pipe")) && fs::is_symlink(at("loop")));
}

}  // namespace
}  // namespace tilejit::cache
