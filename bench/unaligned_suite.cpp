// What it costs that TMA cannot address a GEMM's inputs.

#include <list>

#include <nlohmann/json.hpp>

#include "bench/turns.hpp"
#include "codegen/base/refuse.hpp"
#include "verify/gemm_data.hpp"
#include "verify/gpu.hpp"

namespace tilejit::bench {
namespace {

struct Misalignment {
  const char* name;
  int64_t a_offset;
  int64_t more_k;  ///< An odd K puts most rows of both inputs off their alignment.
  bool has_workspace = true;
};

constexpr std::array<Misalignment, 4> kMisalignments = {
    {{"aligned", 0, 0}, {"offset_a", 1, 0}, {"odd_k", 0, 1}, {"odd_k_in_place", 0, 1, false}}};

verify::GemmCall without_workspace(const Plan<GemmArgs>& plan) {
  return [plan](GemmArgs args) {
    args.workspace = Tensor(nullptr, DType::u8, {0});
    plan.run(args, verify::Gpu::get().stream);
  };
}

Json time_misalignments(const Runtime& runtime, Layer layer, int64_t m, const Settings& settings) {
  std::list<verify::GemmData> operands;
  std::vector<Timed> timed;
  for (const auto& [name, a_offset, more_k, has_workspace] : kMisalignments) {
    const Gemm problem = {.n = layer.n, .k = layer.k + more_k};
    const int copies = verify::GemmData::copies_for_timing(problem, 1);
    const auto& data =
        operands.emplace_back(problem, m, verify::Arrangement{.a_offset = a_offset}, copies);
    const Plan<GemmArgs> plan = runtime.plan(problem);
    const verify::GemmCall call = has_workspace ? data.call_of(plan, {}) : without_workspace(plan);
    if (const auto wrong = data.check(call)) fail(ErrorCode::driver_failed, "{}: {}", name, *wrong);
    timed.push_back({name, [&data, call] { return data.microseconds(call); }});
  }
  Json row = {{"m", m}, {"n", layer.n}, {"k", layer.k}};
  row.update(time_in_turn(timed, operands.front().weight_bytes(), settings));
  return row;
}

}  // namespace

Json unaligned_suite(const Settings& settings) {
  const Runtime runtime;
  Json rows = Json::array();
  for (const int64_t m : {1, 16, 64, 128, 512, 1024, 4096})
    rows.push_back(time_misalignments(runtime, kLlamaLayers[1], m, settings));
  return {{"shapes", rows}};
}

}  // namespace tilejit::bench
