#include "tests/cli/command.hpp"

namespace tilejit {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Warm : public Command {
 protected:
  void save(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder_.path() / name).parent_path());
    std::ofstream(folder_.path() / name) << text;
  }
};

TEST_F(Warm, OneBadProblemIsReportedAndTheRestGoOn) {
  save("deploy/good.inc", "*p = 1;");
  save("deploy/bad.inc", "\nnope;");
  save("deploy/m.json", R"({"version": 1, "problems": [
    {"op": "gemm", "m": "1..8", "n": 64, "k": 64, "dtype": "bf16"},
    {"op": "gemm", "m": 1, "n": 64, "k": 64, "dtpye": "bf16"},
    7,
    {"op": "custom", "name": "bad", "body_file": "bad.inc"},
    {"op": "gemm", "m": 4, "n": 64, "k": 64, "dtype": "bf16"},
    {"op": "custom", "name": "good", "body_file": "good.inc",
     "parameters": [{"name": "p", "kind": "pointer", "dtype": "i32"}]}]})");
  const Outcome cold = tilejit("warm deploy/m.json --json");
  EXPECT_EQ(cold.status, 1);
  EXPECT_THAT(cold.err,
              AllOf(HasSubstr(R"("deploy/m.json": line 3, problem 2: gemm: unknown key "dtpye")"),
                    HasSubstr("line 4, problem 3"), HasSubstr("bad.inc(2)"), Not(HasSubstr("\r"))));
  const auto gemm = tilejit("warm gemm m=1..8 n=64 k=64 dtype=bf16 --json").json();
  EXPECT_EQ(gemm["compiled"], 0);
  EXPECT_EQ(cold.json()["failed"], 3);
  EXPECT_EQ(cold.json()["compiled"], gemm["kernels"].get<int>() + 1);
}

TEST_F(Warm, AManifestAsPeopleSaveItMeansTheSame) {
  save("clean.json",
       R"({"version":1,"problems":[{"op":"gemm","m":"1..8","n":64,"k":32,"dtype":"bf16"}]})");
  const Outcome clean = tilejit("manifest clean.json");
  ASSERT_EQ(clean.json(), nlohmann::json::parse(read("clean.json")));
  for (const std::string dtype : {"BF16", "bfloat16", "torch.bfloat16"}) {
    const std::string text = "{\r\n\t\"problems\": [{\"dtype\":\"" + dtype +
                             R"(","k":"32","n":64.0,"m":"1..8","op":"gemm"}],)" +
                             "\r\n\"version\": \"1\"}\r\n";
    std::string utf16 = "\xFF\xFE";
    for (const char c : text) utf16 += {c, '\0'};
    for (const std::string& saved : {text, "\xEF\xBB\xBF" + text, utf16}) {
      save("saved.json", saved);
      EXPECT_EQ(tilejit("manifest saved.json").out, clean.out);
    }
  }
}

TEST_F(Warm, AManifestThatCannotBeReadGetsItsNameAndThePlace) {
  std::string many = R"({"version":1,"problems":[0)";
  for (int i = 0; i < 10000; ++i) many += ",0";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {R"({"version":3,"kernels":[]})", "version is 3"},
           {R"({"version":2,"notes":[1],"problems":[]})", "a list of strings"},
           {R"({"problems":[]})", "version is missing"},
           {R"({"version":1,"problem":[]})", R"(did you mean "problems")"},
           {"{\"version\":1,\n\"problems\":[{},]}", "line 2, column 16"},
           {R"({"model_type":"llama"})", "--model"},
           {R"({"op":"gemm","m":"1..99999999999","n":1,"k":1,"dtype":"f16"})", "2^30"},
           {"", "line 1"},
           {std::string(50, '['), "nests over 32"},
           {many + "]}", "limit is 10000"},
           {std::string(17 << 20, ' '), "16 MiB"}}) {
    save("m.json", text);
    const Outcome outcome = tilejit("warm m.json");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("\"m.json\""), HasSubstr(message)));
  }
  EXPECT_THAT(tilejit("warm absent.json").err, HasSubstr("No such file"));
  EXPECT_THAT(tilejit("warm /dev/zero").err, HasSubstr("16 MiB"));
}

TEST_F(Warm, AModelGivesTheManifestThatWarmsIt) {
  save("model/config.json",
       R"({"architectures":["LlamaForCausalLM"],"model_type":"llama","hidden_size":256,
      "intermediate_size":512,"num_attention_heads":4,"num_key_value_heads":2,"num_hidden_layers":2,
      "vocab_size":1024,"hidden_act":"silu","torch_dtype":"bfloat16"})");
  const std::string model = " --model model --tp 2 --max-tokens 8";
  save("m.json", tilejit("manifest" + model).out);
  EXPECT_THAT(read("m.json"), HasSubstr(R"("m":"1..8","n":256,"k":256)"));
  EXPECT_GT(tilejit("warm m.json --json").json()["compiled"], 0);
  EXPECT_EQ(tilejit("warm --json" + model).json()["compiled"], 0);
  const Outcome uneven = tilejit("warm --model model/config.json --tp 3");
  EXPECT_EQ(uneven.status, 1);
  EXPECT_THAT(uneven.err, AllOf(HasSubstr("model/config.json"), HasSubstr("heads")));
  for (const char* wrong : {"warm", "warm m.json --model model", "warm m.json --tp 2"})
    EXPECT_EQ(tilejit(wrong).status, 2) << wrong;
}

TEST_F(Warm, AnFp8ModelWithExpertsWarmsItsMoeLayer) {
  save("config.json",
       R"({"model_type":"mixtral","hidden_size":128,"intermediate_size":128,"vocab_size":64,
      "num_attention_heads":1,"num_key_value_heads":1,"num_local_experts":4,"num_experts_per_tok":2,
      "dtype":"bfloat16","quantization_config":{"quant_method":"fp8","weight_block_size":[128,128]}})");
  const std::string model = "warm --model config.json --max-tokens 1";
  const Outcome cold = tilejit(model);
  EXPECT_EQ(cold.status, 0) << cold.err;
  const std::string layer =
      " hidden=128 intermediate=128 experts=4 top_k=2 dtype=bf16 weight_dtype=e4m3";
  EXPECT_EQ(tilejit("warm --json moe tokens=1" + layer).json()["compiled"], 0);
  EXPECT_THAT(tilejit("run moe tokens=1..2" + layer).err, HasSubstr("one count"));
  const Outcome older = tilejit(model + " --target a100");
  EXPECT_EQ(older.status, 0) << older.err;
  EXPECT_EQ(tilejit(model + " --target a100 --weight-only --json").json()["compiled"], 0);
  const std::string manifest = "manifest --model config.json --max-tokens 1";
  EXPECT_EQ(tilejit(manifest + " --target a100").out, tilejit(manifest + " --weight-only").out);
  EXPECT_NE(tilejit(manifest + " --target a100").out, tilejit(manifest + " --target l4").out);
}

TEST_F(Warm, AnUnknownModelSaysThatItCoversEverySize) {
  save("config.json", R"({"model_type":"novel","hidden_act":"silu"})");
  EXPECT_THAT(tilejit("manifest --model .").err, HasSubstr("--dtype"));
  const Outcome made = tilejit("manifest --model . --dtype float16");
  EXPECT_THAT(made.err, AllOf(HasSubstr("note: "), HasSubstr("every size")));
  EXPECT_EQ(made.json()["version"], 2);
  EXPECT_EQ(made.json()["problems"][0].dump(), R"({"dtype":"f16","op":"gemm"})");
  save("m.json", made.out);
  EXPECT_EQ(tilejit("manifest m.json").out, made.out);
  const Outcome warmed =
      tilejit("warm m.json --json --target a100",
              "MOCK_NVRTC_VERSION=13000 TILEJIT_NVRTC=" TILEJIT_MOCKS "/libmock_nvrtc.so");
  EXPECT_EQ(warmed.status, 0) << warmed.err;
  EXPECT_THAT(warmed.out, AllOf(HasSubstr(R"("compiled":34)"), HasSubstr(R"("notes":[)")));
}

TEST_F(Warm, AProblemWithNoSizesCanOnlyBeWarmed) {
  for (const std::string command : {"run", "explain", "emit"}) {
    const Outcome outcome = tilejit(command + " gemm m=1 dtype=bf16");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("n and k are missing"), HasSubstr("only be warmed")));
  }
  EXPECT_THAT(tilejit("explain moe dtype=bf16").err, HasSubstr("hidden and intermediate are"));
}

TEST_F(Warm, FailsIfTheKernelsCannotBeKept) {
  save("file", "");
  const Outcome outcome = tilejit("warm copy dtype=u8 --cache-dir file/cache");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("not in the cache"));
}

}  // namespace
}  // namespace tilejit
