#include "tests/cli/command.hpp"

namespace tilejit {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class SpecCommand : public Command {
 protected:
  void write(const std::string& name, const std::string& text) const {
    std::ofstream(folder_.path() / name, std::ios::binary) << text;
  }

  void expect_failure(const std::string& arguments, int status, const std::string& message) const {
    const Outcome outcome = tilejit(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_EQ(outcome.out, "") << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message)) << arguments;
  }
};

TEST_F(SpecCommand, LayoutPrintsTheResultOfEachOperation) {
  for (const auto& [call, result] : std::vector<std::pair<std::string, std::string>>{
           {"size 'Sw<3,3,3> o (_8, _64):(_64, _1)'", "512"},
           {"cosize '(4,3):(1,10)'", "24"},
           {"index 'Sw<3,3,3> o (8,64):(64,1)' '(1,0)'", "72"},
           {"coalesce 'Sw<3,3,3> o (64,8)'", "Sw<3,3,3> o 512:1"},
           {"composition '(4,16):(1,4)' '(4,8):(2,8)'", "(4,8):(2,8)"},
           {"composition 'Sw<3,3,3> o (8,64):(64,1)' 8:1", "Sw<3,3,3> o 8:64"},
           {"complement 4:2 24", "(2,3):(1,8)"},
           {"complement 4:2", "2:1"},
           {"right_inverse '(4,8):(8,1)'", "(8,4):(4,1)"},
           {"left_inverse 4:2", "(2,4):(4,1)"},
           {"logical_divide 'Sw<1,0,1> o 16:1' 4:1", "Sw<1,0,1> o (4,4):(1,4)"},
           {"logical_product 4:1 3:1 --target h100", "(4,3):(1,4)"},
           {"size 4:1 --json", R"({"result":4})"}}) {
    const Outcome outcome = tilejit("layout " + call);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, result + "\n") << call;
  }
}

TEST_F(SpecCommand, LayoutTellsRefusedInputFromAWrongCall) {
  expect_failure("layout composition '(4,3):(1,10)' 6:1", 1, "does not fall evenly");
  expect_failure("layout size '(4,3'", 1, "column 5");
  expect_failure("layout cosize 'Sw<3,3,3> o 8:64'", 1, "plain layout");
  expect_failure("layout compose 4:1 4:1", 2, "composition A B");
  expect_failure("layout composition 4:1", 2, "takes A B");
  expect_failure("layout", 2, "required");
}

TEST_F(SpecCommand, ShowPrintsTheThreadAndSlotOfEachElement) {
  const Outcome shown =
      tilejit(R"(tile show '{"r":[2],"h":[[2],[2]],"p":[[[2,0],[0,0]]],"y":[[1,0]]}')");
  EXPECT_THAT(shown.out, HasSubstr("Copies are in threads +1\n"
                                   "      0     1\n"
                                   "0  T0:0  T2:0\n"
                                   "1  T0:1  T2:1\n"));
  EXPECT_THAT(tilejit(R"(tile show '{"coalesced":[18],"threads":9}')").out,
              testing::EndsWith("T6:1\n16  T7:1  T8:1\n"));
  EXPECT_THAT(tilejit(R"(tile show '{"coalesced":[2,2,1],"threads":2}')").out,
              testing::EndsWith("0,1  T1:0\n\n1,0  T0:1\n1,1  T1:1\n"));
  const auto report = tilejit(R"(tile show '{"mma":"accumulator"}' --json)").json();
  EXPECT_EQ(report["holders"].size(), 128);
  EXPECT_EQ(report["holders"][9 * 8 + 2].dump(), "[5,2]");
}

TEST_F(SpecCommand, ShowReportsVectorWidthAndBankConflicts) {
  const std::string show = R"(tile show '{"wgmma_accumulator":64}' --json --dtype bf16 --shared )";
  const auto plain = tilejit(show + "'(64,64):(64,1)'").json();
  EXPECT_EQ(plain["vector"], 2);
  EXPECT_EQ(plain["vector_bytes"], 4);
  EXPECT_EQ(plain["bank_conflicts"], 8);
  EXPECT_EQ(tilejit(show + "'Sw<3,3,3> o (64,64):(64,1)'").json()["bank_conflicts"], 1);
  EXPECT_EQ(tilejit(R"(tile show '{"coalesced":32,"threads":32}' --json --dtype f32 --shared 32:2)")
                .json()["bank_conflicts"],
            2);
  expect_failure(show + "'(8,8)'", 1, "same size");
  expect_failure(R"x(tile show '{"mma":"a"}' --shared '(16,16)')x", 2, "--dtype");
}

TEST_F(SpecCommand, ShowDrawsOrSaysWhyNot) {
  const std::string spec = "\xEF\xBB\xBF{\"mma\":\r\n\"b\"}\r\n";
  write("b.json", spec);
  EXPECT_EQ(tilejit("tile show b.json --svg b.svg").status, 0);
  EXPECT_THAT(read("b.svg"),
              AllOf(StartsWith("<svg "), HasSubstr(">T31:3<"), HasSubstr("&lt;slot&gt;")));
  expect_failure("tile show b.json --svg no/b.svg", 1, "cannot write");
  expect_failure("tile show b.json --svg ./b.json", 1, "the spec itself");
  EXPECT_EQ(read("b.json"), spec);
  expect_failure("tile show missing.json", 1, "cannot read");
  expect_failure(R"(tile show '{"coalesced":[1024,1024]}')", 1, "at most 65536");
}

TEST_F(SpecCommand, SliceTakesARecordedRow) {
  std::string row;
  std::getline(std::ifstream(TILEJIT_TEST_DATA "/slice_vectors.jsonl"), row);
  write("row.json", row);
  EXPECT_EQ(tilejit("tile slice row.json --begin=0,16 --end=-1,32").out,
            R"({"h":[[1,4,16],[1,2,1,4,2]],"y_origins":[0,0,0,2],"y_lengths":[1,1,1,2],)"
            R"("window":[true,false]})"
            "\n");
  expect_failure("tile slice row.json --begin=0,8 --end=-1,24", 1, "multiple of its length");
  expect_failure("tile slice row.json --begin=0,x --end=-1,16", 1, "--begin");
  expect_failure("tile slice row.json --begin=0,0", 2, "--end");
}

TEST_F(SpecCommand, TensorMapCheckAnswersEveryLine) {
  const std::string map = R"({"dtype":"bf16","dims":[16,128],"strides":[32],"box":[16,128])";
  write("good.jsonl", map + "}\r\n\r\n");
  const Outcome good = tilejit("tensormap check good.jsonl");
  EXPECT_EQ(good.status, 0);
  EXPECT_EQ(good.out, "ok\n");

  write("mixed.jsonl", map + ",\"element_strides\":[1,16]}\n\n{oops\n[]\n" + map + "}");
  const Outcome mixed = tilejit("tensormap check mixed.jsonl");
  EXPECT_EQ(mixed.status, 1);
  EXPECT_THAT(mixed.out,
              testing::MatchesRegex("refused: element_strides.1. is 16[^\n]*\n"
                                    "refused: line 3: JSON: parse error at column 2[^\n]*\n"
                                    "refused: line 4: [^\n]*object[^\n]*\nok\n"));
  const auto report = tilejit("tensormap check mixed.jsonl --json").json();
  EXPECT_EQ(report["refused"], 3);
  EXPECT_EQ(report["maps"][3].dump(), R"({"line":5,"ok":true})");

  write("empty.jsonl", "\n");
  expect_failure("tensormap check empty.jsonl", 1, "is empty");
}

}  // namespace
}  // namespace tilejit
