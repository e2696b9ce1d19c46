#include "runtime/present_gpu.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/Errno.h>

#include "runtime/shared_library.hpp"

namespace tilejit {
namespace {

using Answer = std::optional<Card>;

/// An answer as it goes through a pipe. With no GPU it is all zeros.
struct Message {
  Target target;
  std::array<char, 256> name{};
};

/// The driver takes seconds to start on a machine with many GPUs.
constexpr int kAnswerMilliseconds = 30'000;

Answer ask_driver() {
  try {
    return card_of(default_device());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    return std::nullopt;
  }
}

[[noreturn]] void answer_and_exit(int pipe) {
  try {
    const Card card = ask_driver().value_or(Card{});
    Message message = {card.target};
    card.name.copy(message.name.data(), message.name.size() - 1);
    _exit(write(pipe, &message, sizeof(message)) == sizeof(message) ? 0 : 1);
  } catch (...) {
    _exit(1);
  }
}

/// Asks a child process which GPU is present. If no child can answer, this process asks the driver
/// itself: getting the right target matters more than being able to fork later.
Answer ask_child() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ask_driver();
  const pid_t child = fork();
  if (child == 0) answer_and_exit(ends[1]);
  close(ends[1]);
  const auto clean_up = llvm::make_scope_exit([&] {
    close(ends[0]);
    if (child > 0) llvm::sys::RetryAfterSignal(-1, waitpid, child, nullptr, 0);
  });
  if (child < 0) return ask_driver();

  const auto wait_for_answer = [&] {
    pollfd readable = {ends[0], POLLIN, 0};
    return poll(&readable, 1, kAnswerMilliseconds);
  };
  if (llvm::sys::RetryAfterSignal(-1, wait_for_answer) != 1) {
    kill(child, SIGKILL);
    return ask_driver();
  }
  Message message;
  if (read(ends[0], &message, sizeof(message)) != sizeof(message)) return ask_driver();
  return message.target.sm == 0 ? Answer() : Card{message.target, message.name.data()};
}

}  // namespace

std::optional<Card> present_gpu() {
  const SharedLibrary library("libcuda.so.1");
  if (!library) return std::nullopt;
  int count = 0;
  const auto device_count = library.function<PFN_cuDeviceGetCount_v2000>("cuDeviceGetCount");
  if (device_count(&count) != CUDA_ERROR_NOT_INITIALIZED) return ask_driver();
  static const Answer& answer = *new Answer(ask_child());
  return answer;
}

}  // namespace tilejit
