// tilejit-fit, which scripts/refit runs.

#include <fstream>
#include <span>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "bench/fit/constants_file.hpp"
#include "bench/fit/fitter.hpp"
#include "cache/files.hpp"
#include "runtime/text_file.hpp"

namespace tilejit::fit {
namespace {

constexpr int kCandidates = 24;

void write(const std::string& path, std::string_view text) {
  if (const std::error_code error = cache::write_atomically(path, text))
    refuse("cannot write {:?}: {}", path, error.message());
}

/// Each line is written as soon as it is known, so a run that is cut short still gives timings.
void measure(const Manifest& problems, const std::string& path) {
  std::ofstream file(path);
  take_timings(problems, kCandidates, [&](const Json& line) {
    if (!(file << to_text(line) << '\n' << std::flush)) refuse("cannot write {:?}", path);
  });
}

void refit(const std::string& pipeline, const std::string& header_path,
           std::span<const std::string> files) {
  std::vector<TimedCall> calls;
  for (const std::string& file : files) {
    const auto more =
        with_context(file, [&] { return read_timings(read_text_file(file), pipeline); });
    calls.insert(calls.end(), more.begin(), more.end());
  }
  if (calls.size() < 2) refuse("there are timings of fewer than two calls for {}", quote(pipeline));
  const std::string header = read_text_file(header_path);
  const std::vector<double> before =
      with_context(header_path, [&] { return constants_in(header); });
  const auto print = [](std::string_view what, const Score& score) {
    fmt::print(
        "{}: the median error is {:.1f}%, and the choice is {:.2f}% slower than the fastest\n",
        what, 100 * score.median_error, 100 * score.mean_loss);
  };
  fmt::print("{} calls of {}\n", calls.size(), pipeline);
  print("Before", score_of(calls, before));

  std::array<std::vector<TimedCall>, 2> halves;
  for (size_t i = 0; i < calls.size(); ++i) halves.at(i % 2).push_back(calls[i]);
  print("One half, before", score_of(halves[1], before));
  print("That half, fitted to the other", score_of(halves[1], fitted(halves[0], before)));

  const std::string refitted = with_constants(header, fitted(calls, before));
  print("After", score_of(calls, constants_in(refitted)));
  write(header_path, refitted);
}

int run(const std::vector<std::string>& words) {
  if (words.size() == 3 && words[0] == "measure") {
    measure(Manifest::from_file(words[1]), words[2]);
  } else if (words.size() > 3 && words[0] == "fit") {
    refit(words[1], words[2], std::span(words).subspan(3));
  } else {
    fmt::print(stderr,
               "usage: tilejit-fit measure MANIFEST TIMINGS\n"
               "       tilejit-fit fit PIPELINE CONSTANTS_HEADER TIMINGS...\n");
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace tilejit::fit

int main(int argc, char** argv) try {
  return tilejit::fit::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "tilejit-fit: %s\n", error.what());  // NOLINT(cert-err33-c)
  return 1;
}
