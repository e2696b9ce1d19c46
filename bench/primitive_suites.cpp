// The suites of copy, scan, sort and fill.

#include <nlohmann/json.hpp>

#include "bench/cub.hpp"
#include "bench/trial_entries.hpp"
#include "codegen/base/fields.hpp"
#include "codegen/base/refuse.hpp"
#include "verify/report.hpp"
#include "verify/trials.hpp"

namespace tilejit::bench {
namespace {

using verify::Buffer;
using verify::Gpu;
using verify::Trial;

/// `run` takes CUB's workspace and its size.
template <class Args, class Run>
Timed cub_entry(const Trial<Args>& trial, bool is_exact, Run run) {
  size_t bytes = 0;
  run(nullptr, bytes, trial.args(0));
  const auto call = [=, workspace = Buffer(bytes)](const Args& args) {
    size_t size = workspace.size();
    run(workspace.data(), size, args);
  };
  // Its float sums go from tile to tile in one long chain, which tilejit's bound does not allow
  // for.
  if (!is_exact) {
    call(trial.args(0));
  } else if (const auto wrong = trial.check(call)) {
    fail(ErrorCode::driver_failed, "CUB: {}", *wrong);
  }
  return {"cub", [=] { return trial.microseconds(call); }};
}

}  // namespace

Json copy_suite(const Settings& settings) {
  const Coord square = {16384, 16384};
  Cold cold;
  Json rows = Json::array();
  for (const auto& [dtype, shape, order] : std::vector<std::tuple<DType, Coord, Coord>>{
           {DType::bf16, square, {0, 1}},
           {DType::u8, square, {1, 0}},
           {DType::bf16, square, {1, 0}},
           {DType::f32, square, {1, 0}},
           {DType::bf16, {16383, 16383}, {1, 0}},
           {DType::bf16, {16, 4096, 32, 128}, {0, 2, 1, 3}}}) {
    const auto trial = verify::copy_trial({dtype}, shape, order);
    rows.push_back(compared(
        {{"dtype", name_of(dtype)}, {"shape", to_json(shape)}, {"permute", to_json(order)}},
        trial.bytes, {cold.entry(Copy{dtype}, trial), stream_entry(trial.bytes)}, settings));
  }
  return cold.report(rows);
}

Json scan_suite(const Settings& settings) {
  std::vector<std::pair<DType, Coord>> suite;
  for (const DType dtype : {DType::i32, DType::f32}) {
    for (const int bits : {10, 16, 20, 24, 28}) suite.emplace_back(dtype, Coord{1L << bits});
  }
  for (const DType dtype : {DType::u8, DType::i16, DType::i64})
    suite.emplace_back(dtype, Coord{1L << 28});
  suite.insert(suite.end(), {{DType::f32, {64, 131072}}, {DType::f32, {16384, 4096}}});
  Cold cold;
  Json rows = Json::array();
  for (const auto& [dtype, shape] : suite) {
    const auto trial = verify::scan_trial(cold.runtime, {dtype}, shape);
    std::vector entries = {cold.entry(Scan{dtype}, trial), stream_entry(trial.bytes)};
    if (shape.rank() == 1 && size_of(dtype) == 4) {
      entries.push_back(cub_entry(
          trial, dtype == DType::i32, [](void* workspace, size_t& bytes, const ScanArgs& args) {
            cub_inclusive_sum(workspace, bytes, args.in.data(), args.out.data(),
                              int(args.in.extents()[0]), args.in.dtype() == DType::f32,
                              Gpu::get().stream);
          }));
    }
    rows.push_back(compared({{"dtype", name_of(dtype)}, {"shape", to_json(shape)}}, trial.bytes,
                            entries, settings));
  }
  return cold.report(rows);
}

Json sort_suite(const Settings& settings) {
  Cold cold;
  Json rows = Json::array();
  for (const auto& [bits, length] : {std::pair{8, 1 << 10},
                                     {8, 1 << 12},
                                     {8, 1 << 14},
                                     {8, 1 << 16},
                                     {32, 1 << 20},
                                     {32, 1 << 24}}) {
    const Sort problem = {.value_dtype = DType::u32, .max_key = (uint64_t{1} << bits) - 1};
    const auto trial = verify::sort_trial(cold.runtime, problem, length);
    const auto cub = [key_bits = bits](void* workspace, size_t& bytes, const SortArgs& args) {
      cub_sort_pairs(workspace, bytes, args.keys.data(), args.out_keys.data(), args.values.data(),
                     args.out_values.data(), int(args.keys.extents()[0]), key_bits,
                     Gpu::get().stream);
    };
    rows.push_back(compared({{"key_bits", bits}, {"length", length}}, trial.bytes,
                            {cold.entry(problem, trial), cub_entry(trial, true, cub)}, settings));
  }
  return cold.report(rows);
}

Json fill_suite(const Settings& settings) {
  constexpr int64_t kLength = 1 << 28;
  Cold cold;
  Json rows = Json::array();
  for (const DType dtype : {DType::bf16, DType::f32}) {
    const Fill uniform = {dtype, Uniform{1, -1, 1}};
    const Fill constant = {dtype, Constant{1.5}};
    rows.push_back(
        compared({{"dtype", name_of(dtype)}, {"length", kLength}}, kLength * size_of(dtype),
                 {cold.entry(uniform, verify::fill_trial(uniform, kLength)),
                  cold.entry(constant, verify::fill_trial(constant, kLength), "constant")},
                 settings));
  }
  return cold.report(rows);
}

}  // namespace tilejit::bench
