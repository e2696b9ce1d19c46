#include <nlohmann/json.hpp>

#include "bench/harness/copy_data.hpp"
#include "bench/harness/report.hpp"
#include "bench/turns.hpp"
#include "codegen/refuse.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::bench {

Json copy_suite(const Settings& settings) {
  struct Work {
    const char* name;
    DType dtype;
    std::vector<int64_t> shape;
    std::vector<int64_t> order;
  };
  const std::vector<Work> suite = {
      {"contiguous", DType::bf16, {16384, 16384}, {0, 1}},
      {"transpose", DType::u8, {16384, 16384}, {1, 0}},
      {"transpose", DType::bf16, {16384, 16384}, {1, 0}},
      {"transpose", DType::f32, {16384, 16384}, {1, 0}},
      {"transpose", DType::bf16, {16383, 16383}, {1, 0}},
      {"permute", DType::bf16, {16, 4096, 32, 128}, {0, 2, 1, 3}},
  };
  const Runtime runtime;
  const auto call = [&](const CopyArgs& args) {
    runtime.copy(args.src, args.dst, harness::Gpu::get().stream);
  };
  Json rows = Json::array();
  for (const Work& work : suite) {
    const harness::CopyData data({work.dtype}, work.shape, work.order);
    if (const auto wrong = data.check(call))
      fail(ErrorCode::driver_failed, "{}: {}", work.name, *wrong);
    Json row = {{"work", work.name}, {"dtype", name_of(work.dtype)}, {"shape", work.shape}};
    row.update(
        time_in_turn({{"tilejit", [&] { return data.microseconds(call); }},
                      {"stream", [&] { return harness::stream_microseconds(data.bytes()); }}},
                     settings));
    row["of_stream"] =
        harness::rounded(row["stream_us"].get<double>() / row["tilejit_us"].get<double>());
    rows.push_back(row);
  }
  return {{"shapes", rows}};
}

}  // namespace tilejit::bench
