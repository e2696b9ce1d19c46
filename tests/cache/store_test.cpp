#include "cache/store.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include <gmock/gmock.h>

#include "cache/digest.hpp"
#include "cache/prune.hpp"
#include "tests/files.hpp"
#include "tests/seeded.hpp"
#include "verify/scratch.hpp"

namespace tilejit::cache {
namespace {

namespace fs = std::filesystem;

Key some_key() { return Key::of("source", "compiler"); }

Entry some_entry() { return {"a note", std::string("\n\0binary\n", 9)}; }

TEST(Digest, IsSha256) {
  EXPECT_EQ(digest("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Entry, Version1IsAsDocumented) {
  const std::string body = "key aa/bb\nnote\npayload";
  EXPECT_EQ(encode({"aa", "bb"}, {"note", "payload"}),
            "tilejit-entry 1\nsha256 " + digest(body) + "\n" + body);
}

TEST(Entry, NoFlippedBitOrCutGoesUnnoticed) {
  const std::string bytes = encode(some_key(), some_entry());
  ASSERT_EQ(decode(some_key(), bytes), some_entry());
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_EQ(decode(some_key(), bytes.substr(0, i)), std::nullopt);
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = bytes;
      flipped[i] = static_cast<char>(flipped[i] ^ 1 << bit);
      EXPECT_EQ(decode(some_key(), flipped), std::nullopt);
    }
  }
}

TEST(Entry, ServesOnlyItsOwnKey) {
  const std::string bytes = encode(some_key(), some_entry());
  EXPECT_EQ(decode(Key::of("source", "other compiler"), bytes), std::nullopt);
  EXPECT_EQ(decode(Key::of("other source", "compiler"), bytes), std::nullopt);
}

TEST(Store, ReadsBackWhatItWroteAfterAMove) {
  const verify::ScratchFolder folder;
  const Store store(folder.path() / "here");
  EXPECT_EQ(store.read(some_key()), std::nullopt);
  ASSERT_FALSE(store.write(some_key(), some_entry(), "source"));
  fs::rename(store.root(), folder.path() / "there");
  EXPECT_EQ(Store(folder.path() / "there").read(some_key()), some_entry());
}

TEST(Store, AFailedWriteLeavesNoTemporaryFile) {
  const verify::ScratchFolder folder;
  const Store store(folder.path());
  fs::create_directories(store.path_of(some_key()) / "in the way");
  EXPECT_TRUE(store.write(some_key(), some_entry(), "source"));
  EXPECT_EQ(store.read(some_key()), std::nullopt);
  for (const auto& file : fs::recursive_directory_iterator(folder.path())) {
    EXPECT_NE(file.path().extension(), ".tmp");
  }
}

TEST(Store, NoKillDuringAWriteLeavesAnEntryThatReadsBackWrong) {
  const verify::ScratchFolder folder;
  const Store store(folder.path());
  const std::array<Entry, 2> entries = {
      {{"a", std::string(30000, 'a')}, {"b", std::string(50000, 'b')}}};
  ASSERT_FALSE(store.write(some_key(), entries[0], "source"));
  Seeded seeded(1);
  for (int i = 0; i < 200; ++i) {
    std::array<int, 2> started{};
    ASSERT_EQ(pipe(started.data()), 0);
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      const FileLock lock = store.lock(some_key(), std::chrono::hours(1), [] { return false; });
      close(started[1]);
      for (int turn = i; !store.write(some_key(), entries.at(turn % 2), "source"); ++turn) {
      }
      _exit(1);
    }
    close(started[1]);
    char nothing = 0;
    EXPECT_EQ(read(started[0], &nothing, 1), 0);
    close(started[0]);
    std::this_thread::sleep_for(std::chrono::microseconds(seeded.between(0, 3000)));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));
    const std::optional<Entry> entry = store.read(some_key());
    ASSERT_TRUE(entry == entries[0] || entry == entries[1]) << "after kill " << i;
  }
  EXPECT_EQ(prune(survey(folder.path()), 1 << 30).entries, 0);
  EXPECT_EQ(files_under(folder.path()).size(), 2) << "the dead writers' files remain";
}

TEST(Store, AChildForkedUnderALockDoesNotKeepIt) {
  const verify::ScratchFolder folder;
  const Store store(folder.path());
  const auto try_lock = [&] { return store.lock(some_key(), {}, [] { return false; }); };
  std::optional<FileLock> lock = try_lock();
  EXPECT_NE(try_lock().state(), FileLock::State::held);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) _exit(pause());
  lock.reset();
  EXPECT_EQ(try_lock().state(), FileLock::State::held);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST(Prune, SparesAWriteInProgress) {
  const verify::ScratchFolder folder;
  const Store store(folder.path());
  ASSERT_FALSE(store.write(some_key(), some_entry(), "source"));
  const fs::path temporary = store.path_of(some_key()).concat(".123.tmp");
  std::ofstream(temporary) << "tilejit-en";
  prune(survey(folder.path()), 1 << 30);
  {
    const FileLock lock = store.lock(some_key(), {}, [] { return false; });
    prune(survey(folder.path()), 0);
  }
  ASSERT_TRUE(fs::exists(temporary));
  fs::last_write_time(temporary, fs::last_write_time(temporary) - std::chrono::hours(1));
  prune(survey(folder.path()), 1 << 30);
  EXPECT_FALSE(fs::exists(temporary));
  EXPECT_EQ(store.read(some_key()), some_entry());
}

TEST(Prune, RemovesOnlyItsOwnFiles) {
  const verify::ScratchFolder folder;
  const Store store(folder.path() / "cache");
  const Store elsewhere(folder.path() / "elsewhere");
  ASSERT_FALSE(elsewhere.write(some_key(), some_entry(), "source"));
  const std::string hex(32, 'a');
  const fs::path lookalike = store.inputs() / hex;
  for (const fs::path& file :
       {store.root() / "notes.txt", store.root() / "v2" / hex / (hex + ".entry"),
        store.inputs() / "mine/source.cu", lookalike / "source.cu", lookalike / (hex + ".entry"),
        lookalike / (hex + ".lock"), lookalike / (hex + ".entry.1.tmp"),
        lookalike / "source.cu.old.tmp"}) {
    fs::create_directories(file.parent_path());
    std::ofstream(file) << "someone else's";
  }
  fs::create_directory_symlink(elsewhere.inputs() / some_key().input,
                               store.inputs() / some_key().input);
  fs::create_symlink(elsewhere.path_of(some_key()), lookalike / (some_key().tool + ".entry"));
  fs::create_directory(folder.path() / "linked");
  fs::create_directory_symlink(elsewhere.inputs(), folder.path() / "linked/v1");
  const auto theirs = files_under(folder.path());

  const Key cut = Key::of("cut short", "");
  for (const Key& key : {cut, Key::of("whole", "")})
    ASSERT_FALSE(store.write(key, some_entry(), "source"));
  fs::resize_file(store.path_of(cut), 3);
  EXPECT_EQ(prune(survey(store.root()), 0).entries, 2);
  EXPECT_EQ(prune(survey(folder.path() / "linked"), 0).entries, 0);
  EXPECT_EQ(files_under(folder.path()), theirs);
}

TEST(Quota, HoldsTheLimitWithFewSurveys) {
  const auto surveys_within = [](int64_t limit) {
    const verify::ScratchFolder folder;
    const Store store(folder.path());
    Quota quota(folder.path(), limit);
    for (int i = 0; i < 300; ++i) {
      const Key key = Key::of(std::to_string(i), "");
      EXPECT_FALSE(store.write(key, some_entry(), ""));
      quota.spend(std::ssize(encode(key, some_entry())));
    }
    EXPECT_LE(survey(folder.path()).bytes(), limit);
    return quota.surveys();
  };
  EXPECT_EQ(surveys_within(1 << 30), 1);
  EXPECT_LE(surveys_within(150 * std::ssize(encode(some_key(), some_entry()))), 300 / 15 + 2);
}

}  // namespace
}  // namespace tilejit::cache
