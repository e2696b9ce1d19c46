// The parts of Runtime that serve every op alike.

#include "tilejit/runtime.hpp"

#include <nlohmann/json.hpp>

#include "codegen/ops/table.hpp"
#include "runtime/environment.hpp"
#include "runtime/nvrtc.hpp"
#include "runtime/present_gpu.hpp"
#include "runtime/state.hpp"
#include "runtime/text_file.hpp"

namespace tilejit {
namespace {

/// What `describe` returns, or why it could not.
template <class Describe>
Json found_or_why_not(Describe describe) {
  try {
    return describe();
  } catch (const Error& error) {
    return {{"error", error.what()}};
  }
}

Json describe(const Target& target) {
  return {{"architecture", target.architecture()}, {"sms", target.sm_count}};
}

Json describe_driver() {
  int count = 0;
  driver().device_count(&count);
  Json gpus = Json::array();
  for (CUdevice device = 0; device < count; ++device) {
    gpus.push_back({{"name", device_name(device)}});
    gpus.back().update(found_or_why_not([&] { return describe(target_of(device)); }));
  }
  return {{"cuda", cuda_version_text(driver_version())}, {"gpus", gpus}};
}

Json describe_nvrtc() {
  const Nvrtc& nvrtc = Nvrtc::get();
  return {{"version", cuda_version_text(nvrtc.version())},
          {"build", nvrtc.build_id()},
          {"path", nvrtc.path()}};
}

}  // namespace

std::unique_ptr<Op> open_problem(const Problem& problem) {
  std::unique_ptr<Op> op = read_op(parse_json(problem.json()));
  op->read_files(find_source_file);
  return op;
}

std::string failure_of(const Problem& problem, llvm::function_ref<void()> work) {
  try {
    work();
    return "";
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument && error.code() != ErrorCode::compile_failed)
      throw;
    return fmt::format("{:.120}: {}", problem.json(), error.what());
  }
}

Card Runtime::State::card() const {
  return named_target ? Card{*named_target} : present_gpu().value_or(Card{kDefaultTarget});
}

const std::shared_ptr<Dispatcher>& Runtime::State::dispatcher(std::unique_ptr<Op> op) {
  // Paths are made absolute, so that a recorded entry means the same wherever its manifest is.
  std::error_code ignored;
  op->anchor_paths(std::filesystem::current_path(ignored));
  const std::string identity = to_text(op->entry_for({})) + op->read_files(find_source_file);
  return by_identity.get(
      identity, [&] { return std::make_shared<Dispatcher>(engine, std::move(op), recorder); });
}

Runtime::Runtime(const RuntimeOptions& options) : state_(std::make_shared<State>()) {
  if (!options.target.empty()) state_->named_target = parse_target(options.target);
  state_->engine = std::make_shared<Engine>(options);
  const std::string record =
      options.record.empty() ? environment("TILEJIT_RECORD") : options.record.string();
  if (!record.empty()) state_->recorder = std::make_shared<Recorder>(record, state_->engine->log());
}

std::optional<std::string> Runtime::why_unsupported(const Problem& problem) const {
  try {
    const std::unique_ptr<Op> op = open_problem(problem);
    const Target target = state_->card().target;
    const auto set = op->kernels(target);
    for (const int kernel : set->needed_for(op->sizes()))
      state_->engine->check_obtainable(set->emit(kernel), target);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) throw;
    return error.what();
  }
}

std::string Runtime::emit(const Problem& problem) const {
  const auto set = state_->engine->tuning().kernels_of(*open_problem(problem), state_->card());
  Json unused;
  return set->emit(set->explain(unused)).text;
}

std::string Runtime::explain(const Problem& problem) const {
  const Card card = state_->card();
  const Target& target = card.target;
  const auto set = state_->engine->tuning().kernels_of(*open_problem(problem), card);
  Json reasons = Json::object();
  const KernelSource source = set->emit(set->explain(reasons));
  Json report = {{"problem", parse_json(problem.json())},
                 {"target", describe(target)},
                 {"kernel", source.name},
                 {"registers", state_->engine->fetch(source, target).binary->registers}};
  report.update(reasons);
  return to_text(report);
}

std::string Runtime::info() const {
  return to_text({{"version", TILEJIT_VERSION},
                  {"driver", found_or_why_not(describe_driver)},
                  {"nvrtc", found_or_why_not(describe_nvrtc)},
                  {"target", describe(state_->card().target)},
                  {"cache", state_->engine->describe_cache()}});
}

Counters Runtime::counters() const { return state_->engine->counters(); }

}  // namespace tilejit
