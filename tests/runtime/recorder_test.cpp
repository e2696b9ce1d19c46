#include "runtime/recorder.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include <gmock/gmock.h>

#include "codegen/ops/copy/op.hpp"
#include "codegen/ops/gemm/op.hpp"
#include "runtime/manifest.hpp"
#include "runtime/text_file.hpp"
#include "verify/scratch.hpp"

namespace tilejit {
namespace {

class Recording : public testing::Test {
 protected:
  std::vector<std::string> entries() const {
    std::vector<std::string> texts;
    for (const Problem& problem : Manifest::from_file(path_).problems)
      texts.push_back(problem.json());
    return texts;
  }

  verify::ScratchFolder folder_;
  std::filesystem::path path_ = folder_.path() / "calls.json";
  std::vector<std::string> warnings_;
  Recorder recorder_{
      path_, Log([this](LogLevel, std::string_view text) { warnings_.emplace_back(text); })};
};

TEST_F(Recording, SeveralRanksMakeOneManifest) {
  constexpr int kRanks = 8;
  for (int rank = 0; rank < kRanks; ++rank) {
    if (fork() != 0) continue;
    std::array<Recorder::Seen, 3> seen;
    for (int m = 1; m <= 20; ++m) {
      recorder_.note(*make_op(Gemm{.n = 8, .k = 8}), {m + 20 * rank, m + 20 * rank}, seen[0]);
      recorder_.note(*make_op(Gemm{.n = 100 + rank, .k = 8}), {m, m}, seen[1]);
      recorder_.note(*make_op(Copy{}), {m, m}, seen[2]);
    }
    _exit(static_cast<int>(warnings_.size()));
  }
  std::vector<std::string> expected = {Problem({.n = 8, .k = 8}, {1, 20 * kRanks}).json(),
                                       Problem(Copy{}).json()};
  for (int rank = 0; rank < kRanks; ++rank) {
    int status = -1;
    wait(&status);
    EXPECT_EQ(status, 0);
    expected.push_back(Problem({.n = 100 + rank, .k = 8}, {1, 20}).json());
  }
  EXPECT_THAT(entries(), testing::UnorderedElementsAreArray(expected));
}

TEST_F(Recording, KeepsWhatItCannotRead) {
  std::ofstream(path_) << R"({"version":1,"problems":[{"op":"of_a_later_release"}]})";
  std::array<Recorder::Seen, 3> seen;
  recorder_.note(*make_op(Gemm{.n = 8, .k = 8}), kEverySize, seen[0]);
  EXPECT_THAT(read_text_file(path_), testing::HasSubstr("of_a_later_release"));
  EXPECT_THAT(entries(), testing::ElementsAre(testing::HasSubstr("0..1073741824")));

  std::ofstream(path_) << "my notes";
  recorder_.note(*make_op(Copy{}), {1, 1}, seen[1]);
  recorder_.note(*make_op(Copy{DType::u8}), {1, 1}, seen[2]);
  EXPECT_EQ(read_text_file(path_), "my notes");
  EXPECT_THAT(warnings_, testing::ElementsAre(testing::HasSubstr("calls.json")));
}

TEST_F(Recording, WritesThroughALinkAndKeepsTheMode) {
  namespace fs = std::filesystem;
  const fs::path real = folder_.path() / "real.json";
  std::ofstream(real) << text_of(ManifestFile());
  fs::permissions(real, fs::perms{0640});
  fs::create_symlink("real.json", path_);
  Recorder::Seen seen;
  recorder_.note(*make_op(Copy{}), {1, 1}, seen);
  EXPECT_TRUE(fs::is_symlink(path_));
  EXPECT_EQ(fs::status(real).permissions(), fs::perms{0640});
  EXPECT_THAT(entries(), testing::ElementsAre(Problem(Copy{}).json()));
}

TEST_F(Recording, StopsAtTheLimitOnProblemsButStillWidensRanges) {
  Json full(9999, Json::object());
  full.front() = parse_json(Problem({.n = 8, .k = 8}, {1, 1}).json());
  std::ofstream(path_) << text_of(ManifestFile{full});
  std::array<Recorder::Seen, 3> seen;
  recorder_.note(*make_op(Copy{}), {1, 1}, seen[0]);
  EXPECT_THAT(warnings_, testing::IsEmpty());
  recorder_.note(*make_op(Copy{DType::u8}), {1, 1}, seen[1]);
  EXPECT_THAT(warnings_, testing::ElementsAre(testing::HasSubstr("the limit is 10000")));
  recorder_.note(*make_op(Gemm{.n = 8, .k = 8}), {2, 2}, seen[2]);
  full.front() = parse_json(Problem({.n = 8, .k = 8}, {1, 2}).json());
  full.push_back(parse_json(Problem(Copy{}).json()));
  EXPECT_TRUE(read_text_file(path_) == text_of(ManifestFile{full}));
}

}  // namespace
}  // namespace tilejit
