#include "tests/cli/command.hpp"

namespace tilejit {
namespace {

using testing::HasSubstr;

class ControlCharacters : public Command {
 protected:
  /// Everything that the command prints, which must have no raw ESC, BEL, DEL or CSI in it.
  std::string output_of(const std::string& arguments) const {
    const Outcome outcome = tilejit(arguments);
    std::string text = outcome.out + outcome.err;
    EXPECT_EQ(text.find_first_of("\x1b\a\x7f\x9b"), std::string::npos) << arguments;
    return text;
  }
};

TEST_F(ControlCharacters, AreEscapedInJsonErrorsArgumentsAndReports) {
  EXPECT_THAT(output_of("manifest '{\"a\x7f\u009b é\x9b'"), HasSubstr(R"(a\u007f\u009b é\x9b)"));
  EXPECT_THAT(output_of(R"(manifest '{"op": "copy", "dtype": ["\u009b"]}')"),
              HasSubstr(R"(["\u009b"])"));
  EXPECT_THAT(output_of("info '\x1b[2J\r'"), HasSubstr(R"(\u001b[2J\u000d)"));
  EXPECT_THAT(output_of("cache ls --cache-dir 'a\x1b\tb'"), HasSubstr("a\\u001b\tb\n"));
  EXPECT_THAT(output_of("cache ls --json --cache-dir '\x7f'"), HasSubstr(R"(/\u007f",)"));
}

TEST_F(ControlCharacters, AreEscapedInTheCompilersLog) {
  EXPECT_THAT(
      output_of(R"(warm '{"op": "custom", "name": "k", "body": "#error \u001b]0;title\u0007"}')"),
      HasSubstr("\\u001b]0;title\\u0007\n"));
}

}  // namespace
}  // namespace tilejit
