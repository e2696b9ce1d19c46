// For scripts/lint: emit_kernels FOLDER MANIFEST... writes every kernel that the problems can need
// on an H100, and some on an L40S. `tilejit emit` would give only each problem's main one.

#include <fstream>
#include <iostream>
#include <span>
#include <stdexcept>

#include "runtime/state.hpp"

namespace tilejit {
namespace {

void emit_kernels(const Problem& problem, const char* target, const std::filesystem::path& folder) {
  const std::unique_ptr<Op> op = open_problem(problem);
  const std::unique_ptr<KernelSet> set = op->kernels(parse_target(target));
  for (const int kernel : set->needed_for(op->sizes())) {
    const KernelSource source = set->emit(kernel);
    const std::filesystem::path path = folder / (source.name + '_' + target + ".cu");
    if (!(std::ofstream(path) << source.text << std::flush))
      throw std::runtime_error("cannot write " + path.string());
  }
}

void emit_kernels(const Manifest& manifest, const std::filesystem::path& folder) {
  if (!manifest.refused.empty()) throw std::runtime_error(manifest.refused.front());
  for (const Problem& problem : manifest.problems) {
    emit_kernels(problem, "h100", folder);
    // These have templates of their own on other GPUs.
    const std::string& json = problem.json();
    const auto has = [&](const char* word) { return json.find(word) != std::string::npos; };
    if (has("b_format") || has("attention") || has("out_dtype"))
      emit_kernels(problem, "l40s", folder);
  }
}

}  // namespace
}  // namespace tilejit

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("give a folder, then manifests");
  for (const char* path : std::span(argv + 2, argv + argc))
    tilejit::emit_kernels(tilejit::Manifest::from_file(path), argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "emit_kernels: " << error.what() << '\n';
  return 1;
}
