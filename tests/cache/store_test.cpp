#include "cache/store.hpp"

#include <atomic>
#include <thread>

#include <gmock/gmock.h>

#include "bench/harness/scratch.hpp"
#include "cache/digest.hpp"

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
  const harness::ScratchFolder folder;
  const Store store(folder.path() / "here");
  EXPECT_EQ(store.read(some_key()), std::nullopt);
  ASSERT_FALSE(store.write(some_key(), some_entry(), "source"));
  fs::rename(store.root(), folder.path() / "there");
  EXPECT_EQ(Store(folder.path() / "there").read(some_key()), some_entry());
}

TEST(Store, AFailedWriteLeavesNoTemporaryFile) {
  const harness::ScratchFolder folder;
  const Store store(folder.path());
  fs::create_directories(store.path_of(some_key()) / "in the way");
  EXPECT_TRUE(store.write(some_key(), some_entry(), "source"));
  EXPECT_EQ(store.read(some_key()), std::nullopt);
  for (const auto& file : fs::recursive_directory_iterator(folder.path())) {
    EXPECT_NE(file.path().extension(), ".tmp");
  }
}

TEST(Store, AReaderNeverSeesAWriteInProgress) {
  const harness::ScratchFolder folder;
  const Store store(folder.path());
  const Entry large = {"note", std::string(100000, 'x')};
  ASSERT_FALSE(store.write(some_key(), large, ""));
  const auto rewrite = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_FALSE(store.write(some_key(), large, ""));
  };
  const std::array writers = {std::jthread(rewrite), std::jthread(rewrite)};
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(store.read(some_key()) == large);
}

}  // namespace
}  // namespace tilejit::cache
