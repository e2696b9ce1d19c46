// The suite of the MoE layer.

#include <algorithm>

#include <nlohmann/json.hpp>

#include "bench/turns.hpp"
#include "codegen/base/refuse.hpp"
#include "verify/data.hpp"
#include "verify/report.hpp"
#include "verify/trials.hpp"

namespace tilejit::bench {
namespace {

Moe gpt_oss_20b() {
  return {.hidden = 2880,
          .intermediate = 2880,
          .experts = 32,
          .top_k = 4,
          .activation = "(clamp(up, -7, 7) + 1) * min(gate, 7) * sigmoid(1.702 * min(gate, 7))",
          .weight_format = "mxfp4",
          .has_biases = true};
}

Moe qwen3_30b() { return {.hidden = 2048, .intermediate = 768, .experts = 128, .top_k = 8}; }

/// One launch that only reads this many bytes, from memory that is not in L2.
Timed floor_of_reading(int64_t bytes) {
  static const verify::Kernel read("probes.cuh", "read_once");
  const int64_t vectors = bytes / 16;
  // However large one copy is, two overlapped readers of it would find it in L2.
  const int copies = std::max(copies_to_rotate(bytes), 2);
  const verify::Rotation memory(DType::u32, {4 * vectors}, copies);
  verify::fill(memory.all(), Uniform{1});
  const auto call = [=](int copy) {
    read({.blocks = 264, .threads = 512, .overlap = true}, memory.at(copy).data(), vectors,
         nullptr);
  };
  call(0);
  return {"floor", [=] { return rotating_microseconds(verify::Gpu::get().stream, copies, call); }};
}

Json time_layer(const Runtime& runtime, std::string_view model, const Moe& layer, int64_t tokens,
                const Settings& settings) {
  const auto trial = verify::moe_trial(runtime, layer, tokens);
  const auto call = [plan = runtime.plan(layer)](const MoeArgs& args) {
    plan.run(args, verify::Gpu::get().stream, {.constant_weights = true});
  };
  if (const auto wrong = trial.check(call))
    fail(ErrorCode::driver_failed, "{}: {}", Problem(layer, {tokens, tokens}).json(), *wrong);

  Json row = {{"model", model}, {"tokens", tokens}, {"bytes", trial.bytes}};
  row.update(time_in_turn(
      {{"tilejit", [&] { return trial.microseconds(call); }}, floor_of_reading(trial.bytes)},
      trial.bytes, settings));
  row["time_over_floor"] =
      verify::rounded(row["tilejit_us"].get<double>() / row["floor_us"].get<double>());
  return row;
}

}  // namespace

Json moe_suite(const Settings& settings) {
  const Runtime runtime;
  Json rows = Json::array();
  for (const int64_t tokens : {1, 16, 512})
    rows.push_back(time_layer(runtime, "gpt-oss-20b", gpt_oss_20b(), tokens, settings));
  for (const int64_t tokens : {1, 16, 128, 4096})
    rows.push_back(time_layer(runtime, "Qwen3-30B-A3B", qwen3_30b(), tokens, settings));
  return {{"shapes", rows}};
}

}  // namespace tilejit::bench
