// The C interface, as far as it goes with no GPU. tests/package/ launches through it.

#include <fstream>
#include <thread>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "tilejit/tilejit.h"
#include "verify/scratch.hpp"

namespace tilejit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr const char* kQuantize = R"({"op":"quantize","dtype":"bf16"})";

class CInterface : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(open(R"("target":"h100")"), TILEJIT_OK); }

  void TearDown() override {
    tilejit_plan_destroy(plan_);
    tilejit_runtime_destroy(runtime_);
    tilejit_free(text_);
  }

  tilejit_status open(const std::string& options) {
    tilejit_runtime_destroy(runtime_);
    const auto log = [](void* user, tilejit_log_level level, const char* message) {
      static_cast<CInterface*>(user)->log_.emplace_back(level, message);
    };
    const std::string all = R"({"cache_dir":")" + folder_.path().string() + "\"," + options + "}";
    return tilejit_runtime_create(all.c_str(), log, this, &runtime_);
  }

  /// The message, if the status is this.
  static std::string why(tilejit_status status,
                         tilejit_status expected = TILEJIT_INVALID_ARGUMENT) {
    return status == expected ? tilejit_last_error() : "status " + std::to_string(status);
  }

  double counter(const char* name) const {
    double value = -1;
    EXPECT_EQ(tilejit_counter(runtime_, name, &value), TILEJIT_OK);
    return value;
  }

  /// Why a fill of no elements is refused with this operand beside `out`.
  std::string why_fill_refused(const tilejit_operand& operand) const {
    const int64_t none = 0;
    const std::array<tilejit_operand, 2> operands = {
        {{"out", nullptr, TILEJIT_U8, 1, &none, nullptr}, operand}};
    return why(tilejit_plan_run(plan_, operands.data(), operands.size(), nullptr, 0, 0));
  }

  verify::ScratchFolder folder_;
  std::vector<std::pair<tilejit_log_level, std::string>> log_;
  tilejit_runtime* runtime_ = nullptr;
  tilejit_plan* plan_ = nullptr;
  char* text_ = nullptr;
};

TEST_F(CInterface, GoesFromAConfigToPlansForPackedWeights) {
  constexpr const char* kConfig = R"({"quant_method":"awq","bits":4,"group_size":64})";
  ASSERT_EQ(tilejit_packed_format(kConfig, nullptr, &text_), TILEJIT_OK);
  EXPECT_STREQ(text_, R"({"format":"int4_g64_zp","checkpoint":"awq"})");
  int64_t bytes = 0;
  ASSERT_EQ(tilejit_packed_bytes("int4_g64_zp", TILEJIT_F16, 8, 64, &bytes), TILEJIT_OK);

  nlohmann::json problem = nlohmann::json::parse(text_);
  problem.update({{"op", "pack"}, {"n", 8}, {"k", 64}, {"dtype", "f16"}});
  ASSERT_EQ(tilejit_plan_create(runtime_, problem.dump().c_str(), &plan_), TILEJIT_OK);
  // An empty stack is checked like any other, and launches nothing.
  const auto pack_into = [&](int64_t size) {
    using Extents = std::array<int64_t, 3>;
    const std::array<Extents, 4> extents = {{{0, 64, 1}, {0, 1, 8}, {0, 1, 1}, {0, size}}};
    const std::array<tilejit_operand, 4> operands = {
        {{"codes", nullptr, TILEJIT_I32, 3, extents[0].data(), nullptr},
         {"scales", nullptr, TILEJIT_F16, 3, extents[1].data(), nullptr},
         {"zero_points", nullptr, TILEJIT_I32, 3, extents[2].data(), nullptr},
         {"out", nullptr, TILEJIT_U8, 2, extents[3].data(), nullptr}}};
    return tilejit_plan_run(plan_, operands.data(), operands.size(), nullptr, 0, 0);
  };
  EXPECT_EQ(pack_into(bytes), TILEJIT_OK) << tilejit_last_error();
  EXPECT_THAT(why(pack_into(bytes + 16)), HasSubstr("out is"));
  EXPECT_EQ(
      tilejit_supports(
          runtime_, R"({"op":"gemm","m":1,"n":8,"k":64,"dtype":"f16","b_format":"int4_g64_zp"})"),
      TILEJIT_OK);
}

TEST_F(CInterface, RefusesWhatCannotBePacked) {
  int64_t bytes = 1;
  EXPECT_THAT(why(tilejit_packed_bytes("int3", TILEJIT_F16, 8, 64, &bytes)), HasSubstr("int3"));
  EXPECT_EQ(bytes, 0);
  EXPECT_THAT(why(tilejit_packed_bytes("mxfp4", 99, 8, 64, &bytes)), HasSubstr("dtype is 99"));
  EXPECT_THAT(why(tilejit_packed_bytes(nullptr, TILEJIT_F16, 8, 64, &bytes)), HasSubstr("format"));
  EXPECT_THAT(
      why(tilejit_packed_format(R"({"quant_method":"gptq","desc_act":true})", nullptr, &text_)),
      HasSubstr("act-order"));
}

TEST_F(CInterface, WarmsLogsAndCounts) {
  ASSERT_EQ(tilejit_warm(runtime_, kQuantize, &text_), TILEJIT_OK);
  EXPECT_EQ(nlohmann::json::parse(text_)["compiled"], 1);
  EXPECT_THAT(log_, ElementsAre(Pair(TILEJIT_LOG_INFO, HasSubstr("compiled tilejit_quantize"))));
  EXPECT_EQ(counter("compiles"), 1);
  EXPECT_GT(counter("compile_seconds"), 0);

  const std::filesystem::path file = folder_.path() / "manifest.json";
  std::ofstream(file) << kQuantize;
  ASSERT_EQ(open(R"("target":"h100","on_miss":"fail")"), TILEJIT_OK);
  ASSERT_EQ(tilejit_warm(runtime_, file.c_str(), nullptr), TILEJIT_OK);
  EXPECT_EQ(counter("compiles"), 0);
  EXPECT_EQ(counter("hits"), 1);
}

TEST_F(CInterface, ABadProblemFailsAWarmUpOnceTheRestAreDone) {
  const std::string manifest =
      std::string(R"({"version":1,"problems":[{"op":"gem"},)") + kQuantize + "]}";
  EXPECT_THAT(why(tilejit_warm(runtime_, manifest.c_str(), &text_)),
              HasSubstr("unknown op \"gem\""));
  EXPECT_EQ(nlohmann::json::parse(text_)["compiled"], 1);
}

TEST_F(CInterface, SaysWhetherAProblemIsSupportedWithoutCompiling) {
  const char* fp8 = R"({"op":"gemm","m":"1..64","n":128,"k":128,"dtype":"e4m3"})";
  EXPECT_EQ(tilejit_supports(runtime_, fp8), TILEJIT_OK);
  EXPECT_THAT(why(tilejit_supports(runtime_, R"({"op":"gemm","m":1,"n":8,"k":8,"dtype":"f64"})")),
              HasSubstr("is f64, but must be bf16"));
  EXPECT_EQ(counter("compiles"), 0);
  ASSERT_EQ(open(R"("target":"a100")"), TILEJIT_OK);
  EXPECT_THAT(why(tilejit_supports(runtime_, fp8)), HasSubstr("the target is sm_80"));
}

TEST_F(CInterface, ReadsAModel) {
  std::ofstream(folder_.path() / "config.json")
      << R"({"model_type":"llama","dtype":"float16","hidden_size":64,"intermediate_size":96,
             "num_attention_heads":4,"vocab_size":99})";
  ASSERT_EQ(tilejit_model_manifest(folder_.path().c_str(),
                                   R"({"max_tokens":7,"layout":"transformers"})", &text_),
            TILEJIT_OK);
  EXPECT_THAT(text_, HasSubstr(R"({"op":"gemm","m":"1..7","n":99,"k":64,"dtype":"f16"})"));
}

TEST_F(CInterface, AnUnknownModelTakesADtypeAndHasANote) {
  std::ofstream(folder_.path() / "config.json") << R"({"model_type":"novel"})";
  ASSERT_EQ(tilejit_model_manifest(folder_.path().c_str(), R"({"dtype":"f16"})", &text_),
            TILEJIT_OK);
  EXPECT_THAT(text_, HasSubstr(R"("notes":["tilejit has no table)"));
  EXPECT_THAT(text_, HasSubstr(R"({"op":"gemm","dtype":"f16"})"));
}

TEST_F(CInterface, SizesAWorkspace) {
  ASSERT_EQ(tilejit_plan_create(runtime_, R"({"op":"sort","dtype":"u32"})", &plan_), TILEJIT_OK);
  const int64_t length = 1 << 20;
  const std::array<tilejit_operand, 2> operands = {
      {{"keys", nullptr, TILEJIT_U32, 1, &length, nullptr},
       {"out_keys", nullptr, TILEJIT_U32, 1, &length, nullptr}}};
  int64_t bytes = 0;
  ASSERT_EQ(tilejit_plan_workspace_bytes(plan_, operands.data(), 2, &bytes), TILEJIT_OK);
  EXPECT_GE(bytes, 4 * length);
}

// A refusal shows the value that arrived.
TEST_F(CInterface, NumbersOfEveryTypeArriveWhole) {
  ASSERT_EQ(
      tilejit_plan_create(runtime_, R"({"op":"fill","dtype":"u8","pattern":"constant"})", &plan_),
      TILEJIT_OK);
  const auto refusal_of = [&](tilejit_dtype dtype, const auto& value) {
    return why_fill_refused({"value", &value, dtype, TILEJIT_NUMBER, nullptr, nullptr});
  };
  using Words = std::array<uint64_t, 2>;
  EXPECT_EQ(refusal_of(TILEJIT_I32, 255), "status 0");
  EXPECT_THAT(refusal_of(TILEJIT_I32, -3), HasSubstr("is -3,"));
  EXPECT_THAT(refusal_of(TILEJIT_U32, ~0U), HasSubstr("is 4294967295,"));
  EXPECT_THAT(refusal_of(TILEJIT_I64, INT64_MIN), HasSubstr("is -9223372036854775808,"));
  EXPECT_THAT(refusal_of(TILEJIT_U64, UINT64_MAX), HasSubstr("is 18446744073709551615,"));
  EXPECT_THAT(refusal_of(TILEJIT_I128, Words{~0UL, ~0UL}), HasSubstr("is -1,"));
  EXPECT_THAT(refusal_of(TILEJIT_I128, Words{0, ~0UL}), HasSubstr("is -18446744073709551616,"));
  EXPECT_THAT(refusal_of(TILEJIT_U128, Words{0, 1UL << 63}),
              HasSubstr("is 170141183460469231731687303715884105728,"));
  EXPECT_THAT(refusal_of(TILEJIT_F32, 0.5F), HasSubstr("is 0.5,"));
  EXPECT_THAT(refusal_of(TILEJIT_F64, 0.25), HasSubstr("is 0.25,"));
  EXPECT_THAT(refusal_of(TILEJIT_COMPLEX_F64, std::array{1.0, 2.0}), HasSubstr("is complex"));
  EXPECT_THAT(refusal_of(TILEJIT_BF16, 0), HasSubstr("value: a number is bf16"));
}

TEST_F(CInterface, BadArgumentsAreNamed) {
  EXPECT_THAT(why(tilejit_plan_create(runtime_, "{", &plan_)), HasSubstr("line 1"));
  EXPECT_THAT(why(tilejit_plan_create(runtime_, nullptr, &plan_)), "problem is null");
  EXPECT_THAT(why(tilejit_plan_create(nullptr, kQuantize, &plan_)), "runtime is null");
  EXPECT_THAT(why(tilejit_plan_create(runtime_, kQuantize, nullptr)), "plan is null");
  EXPECT_THAT(why(tilejit_plan_prepare(nullptr)), "plan is null");
  EXPECT_THAT(why(tilejit_warm(runtime_, "absent.json", &text_)), HasSubstr("absent.json"));
  EXPECT_THAT(why(tilejit_tune(runtime_, kQuantize, R"({"seconds":-0.5})", &text_)),
              HasSubstr("seconds is -0.5, but must be above 0"));
  double value = 1;
  EXPECT_THAT(why(tilejit_counter(runtime_, "misses", &value)), HasSubstr("must be compiles"));
  EXPECT_EQ(value, 0);

  ASSERT_EQ(tilejit_plan_create(runtime_, R"({"op":"fill","dtype":"u8"})", &plan_), TILEJIT_OK);
  EXPECT_THAT(why(tilejit_plan_run(plan_, nullptr, 1, nullptr, 0, 0)), "operands is null");
  EXPECT_THAT(why(tilejit_plan_run(plan_, nullptr, SIZE_MAX, nullptr, 0, 0)), HasSubstr("count"));
  EXPECT_THAT(why(tilejit_plan_run(plan_, nullptr, 0, nullptr, 0, 4)), HasSubstr("flags is 0x4"));
  EXPECT_THAT(why_fill_refused({}), "an operand's name is null");
  EXPECT_THAT(why_fill_refused({"x", nullptr, 22, 0, nullptr, nullptr}),
              HasSubstr("x: dtype is 22"));
  EXPECT_THAT(why_fill_refused({"x", nullptr, 0, 9, nullptr, nullptr}), HasSubstr("x: rank is 9"));
  EXPECT_THAT(why_fill_refused({"x", nullptr, 0, 1, nullptr, nullptr}), "x: extents is null");

  EXPECT_THAT(why(open(R"("on_mis":"fail")")), HasSubstr("on_mis"));
  EXPECT_EQ(runtime_, nullptr);
  EXPECT_THAT(why(open(R"("cache_layers":[1])")), HasSubstr("a list of paths"));
}

TEST_F(CInterface, EachThreadHasItsOwnMessage) {
  tilejit_plan_prepare(nullptr);
  std::thread([] {
    EXPECT_STREQ(tilejit_last_error(), "");
    tilejit_supports(nullptr, nullptr);
  }).join();
  EXPECT_STREQ(tilejit_last_error(), "plan is null");
}

TEST_F(CInterface, NoExceptionCrossesIt) {
  tilejit_runtime_destroy(runtime_);
  const std::string options = R"({"cache_dir":")" + folder_.path().string() + "\"}";
  const auto log = [](void*, tilejit_log_level, const char*) { throw 1; };  // NOLINT
  ASSERT_EQ(tilejit_runtime_create(options.c_str(), log, nullptr, &runtime_), TILEJIT_OK);
  EXPECT_THAT(why(tilejit_warm(runtime_, kQuantize, nullptr), TILEJIT_HOST_FAILED),
              HasSubstr("log callback"));
}

}  // namespace
}  // namespace tilejit
