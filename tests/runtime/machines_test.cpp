// The cache and the set-up as separate processes see them, on machines with something wrong.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "cache/files.hpp"
#include "runtime/nvrtc.hpp"
#include "tests/files.hpp"
#include "verify/scratch.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;

/// Longer than the tests' own time limit, so a test that waited it out would fail.
constexpr int kForEver = 1'000'000;

/// Runs a shell command, and collects what it prints.
class Process {
 public:
  explicit Process(const std::string& command) {
    std::array<int, 2> ends{};
    id_ = pipe(ends.data()) == 0 ? fork() : -1;
    if (id_ < 0) throw std::runtime_error("cannot fork");
    if (id_ == 0) {
      dup2(ends[1], STDOUT_FILENO);
      execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
      _exit(127);
    }
    close(ends[1]);
    output_ = ends[0];
  }

  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  ~Process() {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
    close(output_);
  }

  bool stops() const {
    siginfo_t info{};
    waitid(P_PID, id_, &info, WSTOPPED | WEXITED | WNOWAIT);
    return info.si_code == CLD_STOPPED;
  }

  void send(int signal) const { kill(id_, signal); }

  std::string output() const {
    std::string text;
    for (char c = 0; read(output_, &c, 1) == 1;) text += c;
    return text;
  }

 private:
  pid_t id_ = 0;
  int output_ = -1;
};

std::string nvrtc(int version) {
  return fmt::format(" TILEJIT_NVRTC='{}/libmock_nvrtc.so' MOCK_NVRTC_VERSION={}", TILEJIT_MOCKS,
                     version);
}

std::string real_nvrtc() { return " TILEJIT_NVRTC='" + Nvrtc::get().path() + "'"; }

std::string driver_for(int version) {
  return fmt::format(" LD_LIBRARY_PATH='{}' MOCK_DRIVER_VERSION={}", TILEJIT_MOCKS, version);
}

std::string fault(std::string_view name) {
  return fmt::format(" LD_PRELOAD='{}/libmock_faults.so' MOCK_FAULT={}", TILEJIT_MOCKS, name);
}

std::string signal_in_compile(int signal) {
  return nvrtc(13000) + fmt::format(" MOCK_NVRTC_SIGNAL={}", signal);
}

auto compiled_with_one_warning(const std::string& cause) {
  return MatchesRegex("NVRTC opened\nwarning: [^\n]*" + cause +
                      "[^\n]*in memory only[^\n]*\ncompiled 13000\n");
}

class Machine : public testing::Test {
 protected:
  /// The client has no variables but these and the cache folder.
  std::string client(const std::string& action, const std::string& variables,
                     int patience_ms = kForEver) const {
    return fmt::format("cd '{}' && exec env -i TILEJIT_CACHE_DIR=cache {} '{}' {} {}",
                       path("").string(), variables, program_.string(), action, patience_ms);
  }

  std::string run(const std::string& action, const std::string& variables,
                  int patience_ms = kForEver) const {
    return Process(client(action, variables, patience_ms)).output();
  }

  fs::path path(const std::string& name) const { return folder_.path() / name; }

  verify::ScratchFolder folder_;
  fs::path program_ = TILEJIT_MOCKS "/cache_client";
};

TEST_F(Machine, SixteenColdProcessesShareOneCompile) {
  std::array<std::optional<Process>, 16> processes;
  for (auto& process : processes) process.emplace(client("fetch", real_nvrtc()));
  std::vector<std::string> outcomes;
  outcomes.reserve(processes.size());
  for (const auto& process : processes) outcomes.push_back(process ? process->output() : "");
  EXPECT_THAT(outcomes, testing::Contains(MatchesRegex("compiled [0-9]+\n")).Times(1));
  EXPECT_THAT(outcomes, testing::Contains(MatchesRegex("cached [0-9]+\n")).Times(15));
  EXPECT_EQ(files_under(path("cache")).size(), 2);
}

TEST_F(Machine, AKilledCompilerFreesTheOthersAtOnce) {
  const Process holder(client("fetch", signal_in_compile(SIGSTOP)));
  ASSERT_TRUE(holder.stops());
  ASSERT_EQ(files_under(path("cache"), ".lock").size(), 1);
  const Process waiter(client("fetch", nvrtc(13000)));
  holder.send(SIGKILL);
  EXPECT_THAT(waiter.output(), EndsWith("compiled 13000\n"));
  EXPECT_THAT(files_under(path("cache"), ".lock"), testing::IsEmpty());
}

TEST_F(Machine, AStoppedCompilerCostsABoundedWait) {
  const Process holder(client("fetch", signal_in_compile(SIGSTOP)));
  ASSERT_TRUE(holder.stops());
  const Process patient(client("fetch", nvrtc(13000)));
  EXPECT_THAT(run("fetch", nvrtc(13000), 50), EndsWith("compiled 13000\n"));
  EXPECT_THAT(patient.output(), EndsWith("cached 13000\n"));
  holder.send(SIGCONT);
  EXPECT_EQ(holder.output(), "NVRTC opened\ncompiled 13000\n");
}

TEST_F(Machine, WithoutLocksItJustCompiles) {
  EXPECT_EQ(run("fetch", nvrtc(13000) + fault("flock")), "NVRTC opened\ncompiled 13000\n");
  EXPECT_THAT(run("fetch", nvrtc(13000) + fault("flock")), EndsWith("cached 13000\n"));
  EXPECT_EQ(files_under(path("cache")).size(), 2);
}

TEST_F(Machine, AFailedWriteUsesTheBytesCompiled) {
  EXPECT_THAT(run("fetch", nvrtc(13000) + fault("rename")), compiled_with_one_warning("Stale"));
  // To a writer, a limit on the size of files is a disk that fills part of the way through.
  EXPECT_THAT(Process("trap '' XFSZ; ulimit -f 1; " + client("fetch", real_nvrtc())).output(),
              MatchesRegex("warning: [^\n]*too large[^\n]*\ncompiled [0-9]+\n"));
  EXPECT_THAT(files_under(path("cache")), testing::IsEmpty());
  EXPECT_THAT(run("fetch", nvrtc(13000) + fault("read-back")),
              compiled_with_one_warning("Input/output"));
  EXPECT_EQ(run("fetch", nvrtc(13000)), "NVRTC opened\ncompiled 13000\n");
}

TEST_F(Machine, WithNoUsableHomeItWorksFromMemory) {
  const std::string bare = nvrtc(13000) + " TILEJIT_CACHE_DIR=";
  EXPECT_THAT(run("fetch", bare), compiled_with_one_warning("HOME is not set"));
  // Permissions do not stop root, but a file in the way does.
  fs::create_directory(path("home"));
  if (geteuid() == 0) std::ofstream(path("home/.cache")) << "in the way";
  fs::permissions(path("home"), fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_THAT(run("fetch", bare + " HOME=\"$PWD/home\""),
              compiled_with_one_warning("cannot write"));
}

TEST_F(Machine, TheDefaultFolderFollowsXdgAndIsPrivate) {
  const std::string home = nvrtc(13000) + " TILEJIT_CACHE_DIR= HOME=\"$PWD\"";
  run("fetch", home + " XDG_CACHE_HOME=relative");
  run("fetch", home + " XDG_CACHE_HOME=\"$PWD/xdg\"");
  for (const char* folder : {".cache/tilejit", "xdg/tilejit"}) {
    EXPECT_EQ(fs::status(path(folder)).permissions() & fs::perms::all, fs::perms::owner_all);
    EXPECT_EQ(files_under(path(folder), ".entry").size(), 1);
  }
}

TEST_F(Machine, AMovedCacheAndInstallCompileNothing) {
  ASSERT_THAT(run("fetch", nvrtc(13000)), EndsWith("compiled 13000\n"));
  for (const fs::path& file : files_under(path("cache"))) {
    EXPECT_THAT(cache::read_file(file, 1 << 20),
                testing::Optional(testing::Not(HasSubstr(folder_.path().string()))));
  }
  fs::rename(path("cache"), path("moved"));
  fs::copy(TILEJIT_MOCKS "/libmock_nvrtc.so", path("nvrtc.so"));
  fs::copy(program_, path("client"));
  program_ = path("client");
  EXPECT_THAT(run("fetch", nvrtc(13000) + " TILEJIT_NVRTC=./nvrtc.so TILEJIT_CACHE_DIR=moved"),
              EndsWith("cached 13000\n"));
}

TEST_F(Machine, AnotherCompilerIsAMissAndCachesMerge) {
  EXPECT_THAT(run("fetch", nvrtc(12080) + " TILEJIT_CACHE_DIR=other"),
              EndsWith("compiled 12080\n"));
  EXPECT_THAT(run("fetch", nvrtc(13000) + " TILEJIT_CACHE_LAYERS=:other:"),
              EndsWith("compiled 13000\n"));
  EXPECT_EQ(run("fetch", nvrtc(12080) + " TILEJIT_CACHE_LAYERS=:other:"),
            "NVRTC opened\ncached 12080\n");
  Process(fmt::format("cd '{}' && cp -r other/. cache", path("").string())).output();
  EXPECT_THAT(run("fetch", nvrtc(12080)), EndsWith("cached 12080\n"));
  EXPECT_THAT(run("fetch", nvrtc(13000)), EndsWith("cached 13000\n"));
}

TEST_F(Machine, WithoutCompilingTheNewestEntryThatTheDriverLoadsServes) {
  for (const int version : {12080, 13000, 12040}) run("fetch", nvrtc(version));
  const std::string off = nvrtc(13010) + " TILEJIT_ON_MISS=fail";
  EXPECT_EQ(run("find", off + driver_for(13000)), "cached 13000\n");
  EXPECT_EQ(run("find", off + driver_for(12040)), "cached 12080\n");
  EXPECT_EQ(run("find", off + fault("libcuda")), "cached 13000\n");
  EXPECT_EQ(run("find", off + " TILEJIT_CACHE_DIR=empty"), "missing\n");
  EXPECT_EQ(run("load", fault("libnvrtc") + driver_for(12040)),
            "driver initialised\ncached 12080\n");
}

TEST_F(Machine, AWarmUpLeavesTheDriverAlone) {
  const std::string machine = real_nvrtc() + driver_for(13000);
  EXPECT_EQ(run("find", machine), "missing\n");
  EXPECT_THAT(run("fetch", machine), MatchesRegex("compiled [0-9]+\n"));
  EXPECT_THAT(run("find", machine), MatchesRegex("cached [0-9]+\n"));
}

TEST_F(Machine, NeedsNoPathAndNoToolkit) {
  // The two libraries alone, as a Python wheel installs them.
  const fs::path library = fs::canonical(Nvrtc::get().path());
  for (const std::string& name : cache::names_in(library.parent_path())) {
    if (name.starts_with("libnvrtc")) fs::create_symlink(library.parent_path() / name, path(name));
  }
  EXPECT_THAT(run("fetch", "PATH= TILEJIT_NVRTC=\"$PWD\"/" + library.filename().string()),
              MatchesRegex("compiled [0-9]+\n"));
}

TEST_F(Machine, AnNvrtcThatIsOpenOrThatSuitsTheDriverComesFirst) {
  const std::string mock = TILEJIT_MOCKS "/libmock_nvrtc.so";
  EXPECT_THAT(run("fetch", "MOCK_NVRTC_VERSION=12080 LD_PRELOAD='" + mock + "'"),
              EndsWith("compiled 12080\n"));
  fs::create_directory(path("lib64"));
  fs::copy(mock, path("lib64/libnvrtc.so.12"));
  EXPECT_THAT(run("load", "MOCK_NVRTC_VERSION=12060 CUDA_HOME=." + driver_for(12080)),
              ContainsRegex("compiled 12[0-9]+\n"));
}

TEST_F(Machine, AnOpenNvrtcThatIsTooOldHidesNoOther) {
  const std::string folder = fs::path(Nvrtc::get().path()).parent_path();
  EXPECT_THAT(run("fetch", "MOCK_NVRTC_VERSION=12010 LD_PRELOAD='" TILEJIT_MOCKS
                           "/libmock_nvrtc.so' LD_LIBRARY_PATH='" +
                               folder + "'"),
              EndsWith(fmt::format("compiled {}\n", Nvrtc::get().version())));
}

TEST_F(Machine, TheCompilersNoteOfASlowKernelIsAWarning) {
  EXPECT_THAT(
      run("fetch",
          nvrtc(12040) + " MOCK_NVRTC_NOTE='ptxas info : (C7515) Potential Performance Loss: x'"),
      HasSubstr("warning: NVRTC 12.4 says that tiny will be slow: (C7515)"));
}

TEST_F(Machine, WhatIsMissingOrTooOldIsNamed) {
  EXPECT_THAT(run("fetch", fault("libnvrtc")),
              ContainsRegex("error: NVRTC was not found .*libnvrtc.so.13.*12.4 or newer"));
  EXPECT_THAT(run("fetch", nvrtc(12010)), HasSubstr("is NVRTC 12.1; install 12.4 or newer"));
  EXPECT_THAT(run("load", nvrtc(13000) + fault("libcuda")),
              ContainsRegex("error: no NVIDIA driver was found .*CUDA 12.0 or newer"));
  EXPECT_THAT(run("load", nvrtc(13000) + driver_for(11080)),
              HasSubstr("is for CUDA 11.8; install one for 12.0"));
  EXPECT_THAT(run("load", nvrtc(13000) + driver_for(12080)),
              ContainsRegex("error: .*for CUDA 12.8.*built by NVRTC 13.0.*an NVRTC 12"));
  EXPECT_THAT(run("find", "TILEJIT_ON_MISS=fail" + driver_for(12080)),
              AllOf(ContainsRegex("warning: .*NVRTC 13.0.*CUDA 12.8"), EndsWith("missing\n")));
}

TEST_F(Machine, BadVariablesAreNamed) {
  EXPECT_THAT(run("find", "TILEJIT_ON_MISS=never"),
              HasSubstr("TILEJIT_ON_MISS is \"never\", but must be compile or fail"));
  EXPECT_THAT(run("find", "TILEJIT_CACHE_MAX_SIZE=big"),
              HasSubstr("TILEJIT_CACHE_MAX_SIZE is \"big\""));
  EXPECT_THAT(run("find", "TILEJIT_CACHE_MAX_SIZE=0"), HasSubstr("above zero"));
  EXPECT_THAT(run("find", "TILEJIT_CACHE_LAYERS=typo"),
              ContainsRegex("warning: .*typo\" is not a folder"));
}

}  // namespace
}  // namespace tilejit
