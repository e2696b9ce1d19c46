#include <future>

#include "runtime/engine.hpp"
#include "tests/files.hpp"
#include "tests/threads/threads_test.hpp"
#include "tests/tiny_kernel.hpp"

namespace tilejit {
namespace {

TEST_F(Threads, AReaderNeverSeesAWriteInProgress) {
  const cache::Store store(folder_.path());
  const cache::Key key = cache::Key::of("source", "compiler");
  const cache::Entry large = {"note", std::string(100000, 'x')};
  ASSERT_FALSE(store.write(key, large, ""));
  on_eight_threads([&](int thread) {
    for (int i = 0; i < 25; ++i) {
      EXPECT_TRUE(thread < 2 ? !store.write(key, large, "") : store.read(key) == large);
    }
  });
}

TEST_F(Threads, OfTwoEnginesCompileEachKernelOnce) {
  std::array engines = {Engine({.cache_dir = folder_.path()}),
                        Engine({.cache_dir = folder_.path()})};
  on_eight_threads([&](int thread) {
    Engine& engine = engines.at(thread % 2);
    for (int i = 0; i < 20; ++i) {
      const Binary* found = engine.find(tiny_kernel(i), kDefaultTarget);
      const Binary* fetched = engine.fetch(tiny_kernel(i), kDefaultTarget).binary;
      EXPECT_TRUE(found == nullptr || found == fetched);
    }
  });
  EXPECT_EQ(engines[0].counters().compiles + engines[1].counters().compiles, 20);
}

TEST_F(Threads, PruningRunsBesideReadersAndWriters) {
  const std::jthread clearing([&](const std::stop_token& stop) {
    while (!stop.stop_requested())
      EXPECT_FALSE(cache::prune(cache::survey(folder_.path()), 0).error);
  });
  const RuntimeOptions options = {.cache_dir = folder_.path(),
                                  .log =
                                      [](LogLevel, std::string_view message) {
                                        EXPECT_FALSE(message.starts_with("cannot write"))
                                            << message;
                                      },
                                  .max_cache_bytes = 3000};
  Engine shared(options);
  on_eight_threads([&](int thread) {
    Engine own(options);
    for (int i = 0; i < 30; ++i) {
      Engine& engine = thread % 2 == 0 ? shared : own;
      EXPECT_EQ(engine.fetch(tiny_kernel(i + thread), kDefaultTarget).binary->cubin,
                "\177ELF and no more");
    }
  });
}

TEST_F(Threads, WaitingForOneKernelBlocksNoOther) {
  Engine engine({.cache_dir = folder_.path()}, std::chrono::hours(1));
  const Nvrtc& nvrtc = Nvrtc::get();
  const cache::Key key = {
      input_key(tiny_kernel(1), kDefaultTarget),
      tool_key({nvrtc.version(), nvrtc.build_id(), nvrtc.options(kDefaultTarget)}, "tiny")};
  std::optional<cache::FileLock> lock =
      cache::Store(folder_.path()).lock(key, {}, [] { return false; });
  auto waiting =
      std::async(std::launch::async, [&] { return engine.fetch(tiny_kernel(1), kDefaultTarget); });
  for (int i = 2; i < 20; ++i)
    EXPECT_TRUE(engine.fetch(tiny_kernel(i), kDefaultTarget).was_compiled);
  EXPECT_EQ(engine.find(tiny_kernel(1), kDefaultTarget), nullptr);
  lock.reset();
  EXPECT_TRUE(waiting.get().was_compiled);
  EXPECT_TRUE(files_under(folder_.path(), ".lock").empty());
}

}  // namespace
}  // namespace tilejit
